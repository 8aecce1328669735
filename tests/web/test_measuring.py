"""From the Measure page in Chromium, through one `coldlap up`, to the figures."""

import re

import pytest
from playwright.sync_api import expect

from coldlap.core.lease import Claim
from coldlap.store import leases
from coldlap.store.home import Home
from coldlap.store.results import iter_results, save_results
from coldlap.store.series import list_series
from tests.orchestrate.serving import Machine
from tests.sim.phone.bench import Bench
from tests.support.labs import edit, make_lab, stock
from tests.support.phones import add_pool
from tests.support.repository import slow_branch
from tests.web.story import measured

PATIENT = {"timeout": 600_000}


@pytest.fixture(scope="module")
def up(tmp_path_factory, _exporting_home, _adb_server):
    folder = tmp_path_factory.mktemp("measuring")
    lab, home = make_lab(folder / "lab"), Home(folder / "home")
    add_pool(lab)
    for file in (lab / "deployments").iterdir():
        if file.stem != "pixel_3":
            file.unlink()
    edit(lab / "deployments/pixel_3.yaml", {"flow:": "paused: true\nflow:"})
    with Bench(folder / "bench") as bench:
        machine = Machine(folder, bench.env | {"COLDLAP_LAB": str(lab)})
        machine.phone, machine.db = bench.add(speed=500), home.db
        machine.commits = slow_branch(lab)
        machine.programs = [stock(_exporting_home, home, lab, "tiny", layers=n) for n in (2, 4)]
        with machine.serving("up", "--port", "0", "--pool", "host,phones"):
            machine.url = machine.announced["dashboard"]
            yield machine


def as_file(name, program):
    return {"name": name, "mimeType": "", "buffer": program.path.read_bytes()}


def start(page):
    page.get_by_role("button", name="Show the plan").click()
    page.get_by_role("button", name="Start the").click()
    # On a crowded machine Prefect may miss the few seconds that a button waits for it.
    while page.locator("h1", has_text=re.compile("^Run |not have been")).inner_text()[:3] != "Run":
        page.errors.clear()
        page.reload()
    return page.url.rpartition("/")[2]


def wait_for_the_end(page, state="completed"):
    expect(page.locator("h1 .badge:not(.busy)")).to_be_visible(**PATIENT)
    assert state in page.locator("h1").inner_text(), page.locator("main").inner_text()


def test_an_uploaded_program_gets_its_own_latency_and_a_comparison_with_another(up, page):
    small, large = as_file("small.pte", up.programs[0]), as_file("large.pte", up.programs[1])

    page.goto(f"{up.url}/measure")
    page.get_by_label("Or upload a program").set_input_files(small)
    page.get_by_label("Parameters").fill("threads=none")
    page.get_by_role("button", name="Show the plan").click()
    page.wait_for_url("**/measure?*")
    expect(page.locator("[data-field=params] .error")).to_contain_text("whole number", **PATIENT)
    page.get_by_label("Parameters").fill("threads=1")
    run = start(page)
    wait_for_the_end(page)

    (result,) = iter_results(up.db, run=run)
    assert (result.model, result.program.sha256) == ("small", up.programs[0].sha256)
    expect(page.locator("#outcome .value")).to_contain_text("ms")

    page.goto(f"{up.url}/measure?kind=compare")
    page.locator("[type=file][name=a_program]").set_input_files(small)
    page.locator("[type=file][name=b_program]").set_input_files(large)
    page.get_by_label("Parameters").fill("threads=1")
    start(page)
    wait_for_the_end(page)

    expect(page.locator("#outcome h2")).to_contain_text(re.compile("large.pte .* against small"))
    expect(page.locator("#outcome tr", has_text="deciding")).to_contain_text("slower")
    page.goto(f"{up.url}/runs")
    page.get_by_role("link", name="See the comparison").first.click()
    expect(page.locator("h1")).to_contain_text("slower")
    assert (page.errors, page.outside) == ([], [])


def test_a_slow_branch_is_built_and_called_slower_and_a_missing_commit_is_refused(up, page):
    on_main = {"model": "tiny", "config": "xnnpack_fp32", "pool": "phones", "runtime": "source"}
    save_results(up.db, [measured(1, **on_main)])
    before = list_series(up.db)
    page.goto(f"{up.url}/measure?kind=compare")
    side_a, side_b = (page.get_by_role("group", name=f"Side {name}") for name in "AB")
    side_a.get_by_label("Model and config").select_option("tiny:xnnpack_fp32")
    side_a.get_by_label("Runtime").fill("source")
    page.get_by_label("Pool").select_option("phones")

    side_b.get_by_label("Ref").fill("0123456789abcdef")
    page.get_by_role("button", name="Show the plan").click()
    expect(side_b.locator("[data-field=b_ref] .error")).to_contain_text("0123456789", **PATIENT)
    expect(page.get_by_role("button", name="Start the")).to_have_count(0)

    side_b.get_by_label("Ref").fill("slow")
    start(page)
    wait_for_the_end(page)

    expect(page.locator("#outcome tr", has_text="deciding")).to_contain_text("slower")
    built = f"A on commit {up.commits.main[:10]}, B on commit {up.commits.slow[:10]}"
    expect(page.locator("#outcome")).to_contain_text(built)
    assert list_series(up.db) == before


def test_the_queue_says_who_asked_and_cancels_and_runs_lists_it_with_the_schedules(up, page):
    with up.db.write() as connection:
        lease = leases.grant(connection, up.phone.serial, Claim(holder="Kim"), 900, by_hand=True)
    page.goto(f"{up.url}/measure?kind=compare&a=tiny&b=tiny&pool=phones&by=Ann")
    run = start(page)
    expect(page.get_by_role("button", name="Cancel the run")).to_be_visible(**PATIENT)

    page.goto(f"{up.url}/farm")
    row = page.locator("#queue tr", has_text="Ann")
    expect(row.get_by_role("link")).to_have_attribute("href", f"/runs/{run}", **PATIENT)
    row.get_by_role("button", name="Cancel the run").click()
    page.wait_for_url(f"**/runs/{run}")
    wait_for_the_end(page, "cancelled")
    leases.release(up.db, lease)

    page.goto(f"{up.url}/runs")
    expect(page.locator("#runs tr", has_text="Ann")).to_contain_text("cancelled")
    expect(page.locator("#schedules tr", has_text="pixel_3")).to_contain_text("paused")
    assert page.goto(f"{up.url}/runs/dd970230-1181-4b83-853f-e23083180ff2").status == 404
