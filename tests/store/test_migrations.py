from alembic import command
from alembic.config import Config

from coldlap.core.program import Program
from coldlap.core.runtime import Build
from coldlap.store import jobs
from coldlap.store.database import MIGRATIONS, Database
from coldlap.store.results import get_result, save_results
from tests.support.results import a_result

PROGRAM = Program(path="model.pte", sha256="c3", bytes=1, weights="seeded")
BUILD = Build(name="android", sha256="b2", path="build")


def test_old_results_get_their_runner_and_keep_their_series_and_all_else(any_home):
    def old(**fields):
        return a_result(**{"model": "é", "program": PROGRAM, "build": BUILD} | fields)

    runners = {
        "python": old(build=BUILD.but(version="1.5.1")),
        "xctest": old(params={}),
        "llama_main": old(program=PROGRAM.but(tokenizer="tokenizer.model")),
        "executor_runner": old(),
        "native": old(runner="native"),
        None: old(program=None, build=None),
    }
    db = Database(any_home.database_url)
    with db.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0012")
    save_results(db, runners.values())
    jobs.open_all(db, [old()])
    db.close()

    for runner, before in runners.items():
        after = get_result(any_home.db, before.id)
        assert (after, after.series) == (before.but(runner=runner), before.series)
    assert [each.runner for each in jobs.unfinished(any_home.db)] == ["executor_runner"]
