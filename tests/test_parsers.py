"""Each parser gives an answer or one of coldlap's errors, and reads back what was written."""

import json
import math
import re
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coldlap.core.errors import ColdlapError, InputError
from coldlap.core.words import seconds_in
from coldlap.export.given import require_program
from coldlap.imports.files import import_files
from coldlap.imports.notation import Dates, Numbers
from coldlap.imports.rows import find_layout, read_rows
from coldlap.imports.series_file import changes_in_file
from coldlap.imports.source import Hints, Source
from coldlap.lab.lab import BUILT_IN, Lab
from coldlap.lab.schedules import rhythm_of
from coldlap.pools.adb.driver import read_listing
from coldlap.pools.device_farm.transfers import read_spec_output
from coldlap.pools.iphone.tools import read_battery, read_details
from coldlap.pools.shell.batch import Batch
from coldlap.pools.shell.readings import read_dumpsys, read_zones
from coldlap.pools.shell.transcript import read_laps
from coldlap.runners import executor_runner, llama_main, xctest
from coldlap.runtimes.download import unpack
from coldlap.store.results import iter_results
from tests.imports.test_records import JOB
from tests.imports.test_tables import TABLE
from tests.pools.shell.test_dumpsys import BATTERY, THERMAL
from tests.runners.test_executor_runner import MESSAGES, logged
from tests.runners.test_llama_main import output
from tests.runners.test_xctest import case
from tests.runtimes.test_archives import tar_of, zip_of
from tests.support.damage import damaged
from tests.support.phones import CLAIM, a_driver, a_workload

XCTEST = case("forward", {xctest.CLOCK_S: [0.25, 0.5]}) + case("load", {xctest.CLOCK_S: [2]})
IMPORTS = [TABLE, json.dumps(JOB), '{"model": "a", "n": 1, "t_ms": 2.5}\n' * 2, XCTEST, output()]
SOURCE = Source(Path("file"), Hints())
FIGURES = st.floats(0.001, 1e9).map(lambda each: round(each, 3))


def is_sound(figure):
    return figure is None or math.isfinite(figure)


@pytest.fixture
def written(tmp_path):
    """Writes a file into a new folder, since one test has many examples."""

    def written(name, content):
        (path := Path(mkdtemp(dir=tmp_path), name)).parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written


@pytest.mark.parametrize("good", [*IMPORTS, logged(MESSAGES)], ids=lambda good: good[:12])
@given(data=st.data())
def test_a_damaged_file_is_imported_as_far_as_it_goes_or_refused_by_name(home, written, good, data):
    path = written("history.txt", data.draw(damaged(good)))
    try:
        answer = import_files(home, [path])
    except InputError as error:
        answer = error
    assert "history.txt" in str(answer) or answer.imported or answer.duplicates
    stored = iter_results(home.db, limit=3)
    assert all(is_sound(e.median) for result in stored for e in result.metrics.values())


@given(damaged("time,device,value\n" + "2025-01-02,a,1.5\n2025-01-03,b,2\n" * 6))
def test_a_damaged_series_has_only_its_own_points(written, text):
    with suppress(InputError):
        assert changes_in_file(written("series.csv", text)).points <= len(text.splitlines())


@given(st.lists(st.tuples(FIGURES, FIGURES), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_a_table_reads_back_with_any_separator(rows, separator):
    lines = [("latency_ms", "load_ms"), *(tuple(map(str, row)) for row in rows)]
    text = "\n".join(map(separator.join, lines))
    layout = find_layout(text)
    read = read_rows(iter(text.splitlines()), layout, SOURCE.skip)
    assert [tuple(layout.header), *(tuple(row.cells.values()) for row in read)] == lines


@given(FIGURES, st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_a_number_reads_back_in_any_countrys_way_or_is_asked_about(figure, marks):
    text = f"{figure:,.4f}".translate(str.maketrans(",.", marks))
    assert Numbers(SOURCE, list).read("x", text)[0] == figure


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2099, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %T", "%m/%d/%Y %T", "%d.%m.%Y %T", "%d %b %Y %T"]
    ),
)
def test_a_time_reads_back_or_is_asked_about_and_is_never_misread(moment, form):
    text = moment.strftime(form)
    try:
        read = Dates(SOURCE).read(text)
    except InputError:
        read = None
    assert read == moment.replace(microsecond=0) or (read is None and moment.day <= 12)


@pytest.mark.parametrize(
    "name",
    [
        "models/llama3_2.yaml",
        "models/dlrm.yaml",
        "devices/google_pixel_3_farm_private_rooted.yaml",
        "devices/host.yaml",
        "runtimes/android.yaml",
        "deployments/farm_android_public.yaml",
    ],
)
@given(data=st.data())
def test_a_damaged_lab_file_is_read_or_refused_by_name(written, name, data):
    good = re.sub(r"#.*|^description.*", "", (BUILT_IN / name).read_text(), flags=re.M)
    lab = Lab(written(name, data.draw(damaged(good))).parents[1])
    things = {"devices": "pools"}.get(folder := name.partition("/")[0], folder)
    try:
        lab.require_whole()
        outcome = getattr(lab, things) and [rhythm_of(lab, d) for d in lab.deployments.values()]
    except InputError as error:
        outcome = error
    assert isinstance(outcome, list) or name in str(outcome)


@given(st.lists(FIGURES, min_size=1, max_size=20))
def test_timings_read_back_from_each_runners_log(times_ms):
    count = len(times_ms)
    lines = [f"Iteration {at} of {count}: {ms:f} ms" for at, ms in enumerate(times_ms, 1)]
    log = logged([*lines, f"Model executed successfully {count} time(s) in {sum(times_ms):f} ms."])
    cases = xctest.read_cases(case("forward", {xctest.CLOCK_S: [ms / 1000 for ms in times_ms]}))
    for read in (executor_runner.read(log)[0], xctest.figures_of(cases, "forward")):
        assert read.samples_ms == pytest.approx(times_ms)


@given(damaged(logged(MESSAGES)), damaged(output()), damaged(XCTEST))
def test_a_damaged_log_gives_finite_timings_or_a_failure(stock, llama, app):
    for read in (
        lambda: executor_runner.read(stock)[-1],
        lambda: llama_main.read(llama)[-1].timings,
        lambda: xctest.figures_of(xctest.read_cases(app), "forward"),
    ):
        with suppress(ColdlapError):
            assert all(map(is_sound, [*read().samples_ms, *read().values.values()]))


@given(damaged(THERMAL + BATTERY), damaged('{"Temperature": 2950, "CurrentCapacity": 80}'))
def test_damaged_sensors_give_a_believable_reading_or_none(android, iphone):
    for read in (read_dumpsys(android), read_battery(iphone)):
        assert all(each is None or 1 <= each < 80 for each in (read.skin_c, read.battery_c))
        assert read.battery_percent is None or 0 <= read.battery_percent <= 100


@given(damaged("battery 31000\ncpu0 450\n"))
def test_damaged_thermal_zones_give_a_believable_reading_or_none(text):
    assert all(math.isnan(each.value) or 10 <= each.value < 100 for each in read_zones(text))


@given(damaged("A1 device model:Pixel_3\n• udid: 0A\ncoldlap-lap 0-1-7|x\ncoldlap-end 0-1-7|\n"))
def test_a_damaged_listing_yields_only_what_stands_in_it(text):
    assert all(each.address in text for each in read_listing(text))
    assert read_details(text).udid in text
    assert len(read_spec_output(text).laps) <= text.count("coldlap-end")


@given(damaged("12.5 min"))
def test_a_damaged_span_is_a_time_or_is_refused(text):
    with suppress(ValueError):
        assert 0 <= seconds_in(text) < math.inf


def test_a_damaged_transcript_gives_sound_laps_or_a_failure(bench, home, tmp_path):
    bench.add()
    driver, workload = a_driver(home, iterations=3, warmup=1), a_workload(tmp_path)
    with driver.reserve(CLAIM) as phone:
        list(phone.laps([workload]))

    @given(damaged("\n".join(phone.output)))
    def check(text):
        with suppress(ColdlapError):
            for lap in read_laps(text, Batch(driver.pool, [workload])):
                assert all(map(is_sound, lap.figures.values()))

    check()


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_a_damaged_archive_unpacks_within_its_folder_or_is_refused(tmp_path, written, pack):
    @given(damaged(pack(tmp_path / "good", {"bin/runner": b"code"}).read_bytes()))
    def check(content):
        archive = written("build", content)
        with suppress(InputError):
            unpack(archive, archive.with_name("out"))
        assert {path.name for path in archive.parent.iterdir()} == {"build", "out"}
        shutil.rmtree(archive.parent)

    check()


def test_a_damaged_program_passes_or_is_refused_by_name(exported, written):
    good = exported("tiny").path.read_bytes()

    @given(damaged(good[:400]))
    def check(head):
        try:
            outcome = require_program(written("model.pte", head + good[400:]))
        except InputError as error:
            outcome = error
        assert outcome is None or "model.pte" in str(outcome)

    check()
