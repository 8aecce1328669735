"""The Measure page, up to the point at which it calls Prefect."""

import io
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from coldlap.core.errors import DeviceError, InputError
from coldlap.core.request import Request
from coldlap.experiments.base import Planner, experiment_named
from coldlap.experiments.frame import checked_plan, preview_of
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from coldlap.store import uploads
from coldlap.store.home import Home
from coldlap.store.results import save_results
from coldlap.system.network import CREDENTIALS
from coldlap.web import quote
from tests.web.reading import field_errors, hidden_fields, link, words
from tests.web.story import measured, tell

PAID = "google_pixel_8_public"
RUN = {"models": "mv3", "pools": "host"}


@pytest.fixture
def program(exported):
    return exported("tiny").path.read_bytes()


def send(client, form, kind="run", files=(), **options):
    files = [(field, (name, body)) for field, name, body in files]
    return client.post(f"/actions/plan?kind={kind}", data=form, files=files or None, **options)


def test_the_plan_gives_each_job_and_each_pools_wait_and_cost(home, client):
    usual = {"config": "xnnpack_fp32", "clocks": Lab.open().pool("adb").clock_mode, "held_s": 200}
    save_results(home.db, [measured(1, **usual, pool="adb", params={"threads": 2})])
    form = {"pools": ["adb", "google_pixel_8_public"], "configs": "xnnpack_fp32"}
    form |= {"params": "threads = 1, 2", "weights": "seeded", "runtime": "android"}

    said = words(send(client, RUN | form))

    assert "The plan 4 jobs" in said
    assert "device time About 3 min, and 1 job that never ran. cost None." in said
    assert "device minutes in 2 Device Farm runs" in said


def test_each_wrong_value_is_told_beside_its_field_and_nothing_can_start(client):
    form = RUN | {"configs": "q9", "runtime": "nope", "params": "threads=0", "laps": "six"}

    for page in (send(client, form), client.post("/actions/start", data=form)):
        errors = field_errors(page)
        assert errors.keys() == {"configs", "runtime", "params", "laps"}
        assert "threads must be a whole number" in errors["params"]
        assert "Start the run" not in words(page)
    assert field_errors(send(client, {"by": "Ann"})).keys() == {"models", "pools"}
    assert field_errors(send(client, {"a": "mv3", "pool": "host"}, "compare")).keys() == {"b"}


def test_a_choice_is_planned_over_the_models_configs_and_its_requirements_are_checked(lab, client):
    form = {"models": "tiny", "pools": "host", "params": "threads=1,2"}

    planned = send(client, form | {"require": "p90_ms < 20, size_mb<5"}, "choose")
    refused = send(client, form | {"require": "p42_ms<1", "shapes": "x=1"}, "choose")

    assert "The plan 4 jobs" in words(planned)
    assert field_errors(refused).keys() == {"require", "shapes"}


def test_a_profile_is_planned_for_one_side_or_two(lab, client):
    form = {"a": "tiny:xnnpack_fp32", "pool": "host"}

    assert "The plan 1 job" in words(send(client, form, "profile"))
    assert "The plan 2 jobs" in words(send(client, form | {"b": "tiny:xnnpack_q8"}, "profile"))


def test_a_choice_is_linked_from_the_list_of_runs_and_from_its_run(home, client):
    tell(home)

    assert link(client.get("/runs"), "mv3: Ship") == "/choices/chosen"
    assert link(client.get("/runs/chosen"), "See the choice") == "/choices/chosen"


def test_uploaded_inputs_go_with_the_program(program, client):
    np.savez(inputs := io.BytesIO(), np.zeros((1, 8, 48, 48), np.float32))

    def planned(body):
        files = [("program", "a.pte", program), ("inputs", "mine.npz", body)]
        return send(client, {"pools": "host"}, files=files)

    assert "inputs=mine" in words(planned(inputs.getvalue()))
    assert field_errors(planned(b"text")).keys() == {"inputs"}


def test_starting_on_a_paid_pool_asks_first(client):
    planned = send(client, RUN | {"pools": "google_pixel_8_public", "spend": "yes"})
    assert "Spend them" in words(client.post("/actions/start", data=hidden_fields(planned)))


def test_an_upload_is_kept_by_its_hash_with_its_companions(program, home, client):
    files = [("program", "../my net@2.pte", program), ("program", "w.ptd", b"weights")]

    pages = [send(client, {"pools": "host"}, files=files) for _ in range(2)]

    (folder,) = (home.path / "uploads").iterdir()
    assert sorted(file.name for file in folder.iterdir()) == ["my_net_2.pte", "w.ptd"]
    for page in pages:
        assert hidden_fields(page)["program"] == [f"upload:{folder.name}/my_net_2.pte"]


def test_what_is_no_upload_or_no_program_is_refused_by_name(program, client, tmp_path):
    (own := tmp_path / "secret.pte").write_bytes(program)

    for form, files, why in (
        ({}, [("program", "a.pte", b"text")], "a.pte is not an ExecuTorch program"),
        ({}, [("program", "w.ptd", b"")], "Choose one .pte file"),
        ({}, [("program", "a.pte", program), ("program", "x.zip", b"")], "x.zip is not a program"),
        ({"program": str(own)}, [], "This is not an upload"),
        ({"models": str(own)}, [], "Unknown model"),
    ):
        (error,) = field_errors(send(client, form | {"pools": "host"}, files=files)).values()
        assert error.startswith(why)


def test_uploads_are_limited_and_guarded(home, client, monkeypatch):
    small, large = ([("program", "a.pte", bytes(size))] for size in (10, 2 * 10**6))
    monkeypatch.setenv("COLDLAP_MAX_UPLOAD_MB", "1")

    assert "At most 1 MB" in words(client.get("/measure"))
    assert "larger than 1 MB" in field_errors(send(client, RUN, files=large))["program"]
    assert send(client, RUN, files=small, headers={"Origin": "null"}).status_code == 403
    monkeypatch.setenv(CREDENTIALS, "ann:secret")
    assert send(client, RUN, files=small).status_code == 401
    assert not (home.path / "uploads").exists()


def test_another_machine_fetches_an_upload_and_plans_the_same_jobs(program, tmp_path):
    here, there, third = (Home(tmp_path / n, programs_url=str(tmp_path / "bucket")) for n in "abc")
    name, _ = uploads.save(here, {"a.pte": io.BytesIO(program), "w.ptd": io.BytesIO(b"weights")})

    def job_on(home):
        return plan(Lab.open(), home, Request(models=[name]), "run", resolve=False).jobs[0]

    fetched = job_on(there).export.model.source.pte
    assert job_on(there).id == job_on(here).id
    assert fetched.is_relative_to(there.path)
    assert fetched.with_name("w.ptd").read_bytes() == b"weights"
    with pytest.raises(InputError, match="COLDLAP_PROGRAMS_URL"):
        job_on(Home(tmp_path / "alone"))
    next((tmp_path / "bucket").rglob("w.ptd")).write_bytes(b"damaged")
    with pytest.raises(DeviceError, match="is damaged"):
        job_on(third)


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("run", {"models": "mv3", "pools": PAID, "laps": "9"}),
        ("choose", {"models": "mv3", "pools": PAID, "margin": "30%"}),
        ("compare", {"a": "mv3", "b_runtime": "android", "pool": PAID, "pairs": "40"}),
    ],
)
def test_the_quote_is_that_of_the_request_that_is_started(kind, form, home, client, monkeypatch):
    started = []

    def start_flow(home, lab, flow, parameters, by):
        started.append((experiment_named(flow), parameters))
        return SimpleNamespace(id="run")

    monkeypatch.setattr(quote, "start_flow", start_flow)
    planned = send(client, form, kind)
    asked = client.post(f"/actions/start?kind={kind}", data=hidden_fields(planned))
    assert not started
    client.post(f"/actions/start?kind={kind}", data=hidden_fields(asked), follow_redirects=False)

    ((experiment, parameters),), planner = started, Planner(Lab.open(), home)
    groups = checked_plan(experiment, planner, experiment.request(**parameters))
    (cost,) = (note for note in preview_of(planner, groups).notes if "minutes in" in note)
    assert cost in words(planned)
    assert cost in words(asked)


def test_a_busy_repository_does_not_hold_up_the_plan(client, monkeypatch):
    done = threading.Event()
    monkeypatch.setattr(quote, "PATIENCE_S", 2)
    monkeypatch.setattr(quote, "checked_plan", lambda *_: done.wait(60))

    assert "Start the run" in words(send(client, RUN))
    done.set()


def test_a_field_that_carries_code_is_neither_offered_nor_taken(lab, client):
    (lab / "runtimes/other.yaml").write_text(f"python: {sys.executable}")
    form = {"model": "tiny", "runtimes": "installed, other", "build": "make"}

    assert 'name="build"' not in client.get("/measure?kind=bisect").text
    assert "Give MODEL with" in words(send(client, {"model": "tiny"}, "bisect"))
    # A request with this command and no commits would be refused.
    assert "Start the bisection" in words(send(client, form, "bisect"))


def test_no_field_of_any_experiment_names_a_file_of_the_server(client, tmp_path):
    own = str(tmp_path / "own.pte")
    for kind, form, field in (
        ("compare", {"b": "mv3"}, "a"),
        ("compare", {"a": "mv3"}, "b_runtime"),
        ("profile", {"a": "mv3"}, "tokenizer"),
        ("choose", RUN, "inputs"),
        ("bisect", {"model": "mv3"}, "runtimes"),
    ):
        assert field_errors(send(client, form | {field: own}, kind)).keys() == {field}


def test_a_choice_takes_an_upload_and_two_tokenizers_are_refused(program, client):
    def side(name):
        words = ("t.json", f'{{"vocab": "{name}"}}'.encode())
        return [(f"{name}_program", "a.pte", program), (f"{name}_program", *words)]

    chosen = send(client, {"pools": "host"}, "choose", [("program", "a.pte", program)])
    compared = send(client, {}, "compare", [*side("a"), *side("b")])

    assert "Start the choice" in words(chosen)
    assert "Another tokenizer" in field_errors(compared)["b_program"]


def test_the_form_speaks_of_its_fields_and_takes_limits_as_people_write_them(client, program):
    page = send(client, RUN | {"require": "size_mb < 20 MB, p90_ms ≤ 30 ms", "weights": "seeded"})
    assert "Start the run" in words(page)
    (error,) = field_errors(send(client, RUN | {"require": "quality>0.9"})).values()
    assert ("--" in error, "Give “Data”" in error) == (False, True)
    twice = {"a": "mv3", "b": "mv3", "params": "threads=1 threads=2"}
    assert "takes one value" in field_errors(send(client, twice, "compare"))["params"]
    files = [("program", "m.pte", program), ("program", "config.json", b'{"vocab_size": 3}')]
    refused = field_errors(send(client, {"pools": "host"}, files=files))
    assert "config.json is not a program" in refused["program"]


def test_another_tab_and_a_no_to_spending_keep_the_form_and_its_upload(client, program):
    files = [("program", "mine.pte", program)]
    other = send(client, {"pools": PAID, "params": "threads=2"}, "run&to=compare", files)
    assert dict(other.url.params).keys() == {"kind", "a_program", "pool", "params"}
    planned = send(client, {"pools": PAID}, files=files)
    asking = client.post("/actions/start", data=hidden_fields(planned))
    assert hidden_fields(client.get(link(asking, "Do not start"))) == hidden_fields(planned)
