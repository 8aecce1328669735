"""The dashboard of one `coldlap up`, in one Chromium wherever a script or a layout matters."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from coldlap.core.lease import Claim
from coldlap.store import leases
from coldlap.store.home import Home
from coldlap.store.results import iter_results, save_results
from coldlap.store.series import list_series
from tests.orchestrate.serving import Machine
from tests.sim.phone.bench import Bench
from tests.support.browser import chromium
from tests.support.cli import eventually
from tests.support.labs import edit, make_lab, stock
from tests.support.phones import add_pool
from tests.support.repository import slow_branch
from tests.web.reading import field_errors, hidden_fields, link, when_ended, words
from tests.web.story import measured, tell

TAG = "<b>net</b><img/src=x/onerror=alert(1)></script>"
PATIENT = {"timeout": 300_000}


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
        machine.story = tell(home, TAG)
        with machine.serving("up", "--port", "0", "--pool", "host,phones"):
            machine.url = machine.announced["dashboard"]
            yield machine


@pytest.fixture(scope="module")
def browser(up):
    with chromium() as opened:
        yield opened


@pytest.fixture
def http(up):
    with httpx.Client(base_url=up.url, follow_redirects=True, timeout=120) as opened:
        yield opened


def begin(http, **form):
    """Plans a comparison, presses its button, and returns the address of its run."""
    planned = http.get("/measure", params={"kind": "compare", "plan": 1, **form})

    def press():
        # On a crowded machine Prefect may miss the few seconds that a button waits for it.
        answer = http.post("/actions/start?kind=compare", data=hidden_fields(planned))
        assert answer.status_code in (200, 503), words(answer)
        return answer.is_success and answer.url.path

    return eventually(press)


def drawn(page):
    page.wait_for_function(
        "() => [...document.querySelectorAll('.chart')].every(c => c.querySelector('.main-svg'))"
    )


def test_a_name_like_a_tag_stays_text_and_fits_a_phone_on_every_page(up, page):
    page.on("dialog", lambda dialog: (page.errors.append(dialog.message), dialog.dismiss()))
    page.set_viewport_size({"width": 360, "height": 700})

    for address in up.story.pages:
        page.goto(up.url + address)
        drawn(page)

        assert TAG in page.locator("main").inner_text(), address
        assert page.locator("main img, main b:text-is('net'), .chart tspan[style]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address
        if address == "/results":
            expect(page.locator("td.hash").first).to_be_visible()
        if address.startswith(("/series/", "/changes/", "/farm")):
            assert TAG[:18] in " ".join(page.locator(".legendtext").all_text_contents()), address
        assert (page.errors, page.outside) == ([], []), address


def test_it_works_by_keyboard_and_mouse_in_both_themes_and_keeps_up(up, page):
    story, served = up.story, up.url

    def tab_to(label):
        for _ in range(40):
            page.keyboard.press("Tab")
            if label in page.evaluate("document.activeElement.textContent"):
                return
        raise AssertionError(f"Tab never reached {label}")

    def paper():
        return page.locator(".main-svg").first.evaluate("svg => svg.style.background")

    page.goto(served)
    for label in ("Skip to", f"{TAG} threads=4"):
        tab_to(label)
        page.keyboard.press("Enter")
    page.wait_for_url(f"**/changes/{story.change.id}")
    tab_to("Acknowledge")
    page.keyboard.press("Enter")
    page.get_by_text("acknowledged", exact=True).wait_for()

    page.goto(f"{served}/series/{story.series}")
    page.get_by_label("Since").select_option("A week")
    page.get_by_role("button", name="Show").click()
    page.wait_for_url(f"**/series/{story.series}?metric=latency_ms&since=7d")
    drawn(page)
    assert paper() == "rgb(255, 255, 255)"
    page.emulate_media(color_scheme="dark")
    page.wait_for_function("() => document.querySelector('.main-svg').style.background.match(24)")
    page.locator("#theme").click()
    page.reload()
    drawn(page)
    assert paper() == "rgb(255, 255, 255)"

    page.locator(".xy2 .point").hover(force=True)
    page.locator(".hovertext").wait_for()
    page.locator(".xy2 .point").click(force=True)
    page.wait_for_url(f"**/results/{story.failed.id}")
    expect(page.locator("#log")).to_contain_text("No Prefect run made this", **PATIENT)

    page.goto(f"{served}/farm")
    expect(page.locator("#units")).to_contain_text(f"Held by {TAG}")
    page.locator("#units a").focus()
    with up.db.write() as connection:
        leases.grant(connection, "another", Claim(holder="Kim"), 3600, by_hand=True)
    expect(page.locator("#units")).to_contain_text("Held by Kim", **PATIENT)
    expect(page.locator("#units a")).to_be_focused()

    page.goto(f"{served}/profiles/profiled")
    kinds = page.get_by_role("region", name="A table of operator, delegated, calls").first
    for slowest in ("Convolution", TAG):
        kinds.get_by_role("button", name="calls").click()
        expect(kinds.locator("td").first).to_have_text(slowest)

    page.goto(f"{served}/api")
    route = page.locator("details", has_text="GET /api/results/{result_id}")
    route.locator("summary").click()
    route.get_by_label("result_id").fill(story.first.id)
    route.get_by_role("button").click()
    page.wait_for_url(f"**/api/results/{story.first.id}")
    assert ([each for each in page.errors if "404" not in each], page.outside) == ([], [])


def test_an_uploaded_program_gets_its_own_latency_and_a_comparison_with_another(up, page, http):
    small, large = (program.path.read_bytes() for program in up.programs)
    parameters = page.get_by_label("Parameters")

    page.goto(f"{up.url}/measure")
    file = {"name": "small.pte", "mimeType": "", "buffer": small}
    page.get_by_label("Or upload a program").set_input_files(file)
    parameters.fill("threads=none")
    page.get_by_role("button", name="Show the plan").click()
    expect(page.locator("[data-field=params] .error")).to_contain_text("whole number", **PATIENT)
    parameters.fill("threads=1")
    page.get_by_label("Laps").fill("3")
    page.get_by_role("button", name="Show the plan").click()
    page.get_by_role("button", name="Start the").click()
    while page.locator("h1", has_text=re.compile("^Run |not have been")).inner_text()[:3] != "Run":
        page.errors.clear()
        page.reload()

    expect(page.locator("h1 .badge:not(.busy)")).to_be_visible(**PATIENT)
    assert "completed" in page.locator("h1").inner_text(), page.locator("main").inner_text()
    (result,) = iter_results(up.db, run=page.url.rpartition("/")[2])
    assert (result.model, result.program.sha256) == ("small", up.programs[0].sha256)
    expect(page.locator("#outcome .value")).to_contain_text("ms")
    assert (page.errors, page.outside) == ([], [])

    files = {"a_program": ("small.pte", small), "b_program": ("large.pte", large)}
    planned = http.post("/actions/plan?kind=compare", data={"params": "threads=1"}, files=files)
    said = words(when_ended(http, begin(http, **hidden_fields(planned))))

    assert re.search(r"B: large.pte \S+ against A: small.pte \S+ on host: slower", said), said
    assert "host: slower" in words(http.get(link(http.get("/runs"), "See the comparison")))


def test_a_slow_branch_is_built_and_called_slower_and_a_missing_commit_is_refused(up, http):
    on_main = {"model": "tiny", "config": "xnnpack_fp32", "pool": "phones", "runtime": "source"}
    save_results(up.db, [measured(1, **on_main)])
    before = list_series(up.db)
    form = {"a": "tiny:xnnpack_fp32", "a_runtime": "source", "pool": "phones"}

    refused = http.post("/actions/plan?kind=compare", data=form | {"b_ref": "0123456789abcdef"})
    planned = http.post("/actions/plan?kind=compare", data=form | {"b_ref": "slow"})
    said = words(when_ended(http, begin(http, **form, b_ref="slow")))

    assert "0123456789" in field_errors(refused)["b_ref"]
    assert "Start the" not in words(refused)
    assert f"source#slow commit {up.commits.slow[:10]}" in words(planned)
    assert re.search(f": slower.* at {up.commits.main[:12]}.* at {up.commits.slow[:12]}", said), (
        said
    )
    assert list_series(up.db) == before


def test_the_queue_says_who_asked_and_cancels_and_runs_lists_it_with_the_schedules(up, http):
    with up.db.write() as connection:
        lease = leases.grant(connection, up.phone.serial, Claim(holder="Kim"), 900, by_hand=True)
    run = begin(http, a="tiny", b="tiny", pool="phones", by="Ann")

    farm = eventually(lambda: "on demand Ann" in words(page := http.get("/farm")) and page, 400)
    assert f'href="{run}"' in farm.text
    assert "Cancel the run" in words(http.get(run, params={"log": 1}))
    assert http.post("/actions/cancel", data=hidden_fields(farm)).url.path == run
    assert "cancelled" in words(when_ended(http, run))
    leases.release(up.db, lease)

    assert re.search("cancelled .* Ann .* paused pixel_3", words(http.get("/runs")))
    assert http.get("/runs/dd970230-1181-4b83-853f-e23083180ff2").status_code == 404


def test_on_a_phone_the_form_shows_its_error_and_no_plan_outlives_an_edit(up, page):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"{up.url}/measure?models=tiny&plan=1")
    expect(page.locator("#pools-error")).to_be_in_viewport()

    page.goto(f"{up.url}/measure?models=tiny&pools=host&plan=1")
    page.fill("[name=params]", "threads=2")
    page.get_by_role("link", name="Comparison").click()
    expect(page.locator("[name=params]")).to_have_value("threads=2")
    page.go_back()
    has_plan = page.get_by_role("button", name="Start the run").count()
    assert not has_plan or page.input_value("[name=params]") == ""
