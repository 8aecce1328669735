"""The whole product as `make demo` starts it, walked through in Chromium."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.sim.phone.bench import NEEDS
from tests.support.cli import eventually
from tests.support.programs import require

PATIENT = {"timeout": 600_000}


@pytest.fixture
def demo(tmp_path):
    for program in NEEDS:
        require(program, f"apt install {' '.join(NEEDS)}")
    log, command = tmp_path / "demo.log", ["tests.sim.demo", "--port", "0", "--idle"]
    with log.open("w") as file:
        root = Path(__file__).parents[2]
        process = subprocess.Popen(
            [sys.executable, "-m", *command], cwd=root, stdout=file, stderr=file
        )
    try:
        eventually(lambda: "Serving" in log.read_text() or process.poll(), 900, log.read_text)
        assert process.poll() is None, log.read_text()
        yield re.search(r"Dashboard +(\S+)", log.read_text())[1]
    finally:
        process.terminate()
        process.wait(120)
    assert "Traceback" not in log.read_text()
    assert not Path(re.search(r"COLDLAP_HOME=(\S+)", log.read_text())[1]).exists()


def test_from_the_overview_to_a_change_to_its_result_to_measuring_again(demo, page):
    page.goto(demo)
    expect(page.locator(".banner")).to_contain_text("Simulated")
    assert set(page.locator(".news .badge").all_text_contents()) == {
        *("regression", "failing", "silent", "unavailable")
    }

    page.locator(".news li", has_text="regression").get_by_role("link").first.click()
    page.locator("#trend .annotation").wait_for()
    page.get_by_role("link", name="the result of").click()
    page.locator("#laps .point").first.wait_for()
    old = httpx.get(page.url.replace("/results/", "/api/results/")).json()

    page.get_by_role("button", name="Measure again").click()
    page.wait_for_url("**/runs/*")
    expect(page.locator("h1")).to_contain_text("completed", **PATIENT)
    page.locator("#outcome a.name").click()
    expect(page.locator("#log")).to_contain_text(f"Measuring {old['model']}", **PATIENT)
    new = httpx.get(page.url.replace("/results/", "/api/results/")).json()

    assert (page.errors, page.outside) == ([], [])
    assert new["id"] != old["id"]
    assert all(new[key] == old[key] for key in ("model", "config", "pool", "params", "runtime"))
    assert new["unit"]["simulated"]
    rates = [each["metrics"]["decode_tokens_per_s"]["median"] for each in (new, old)]
    assert rates[0] == pytest.approx(rates[1], rel=0.05)
    assert new["run"] in page.get_by_role("link", name="Prefect run").get_attribute("href")
    assert not Path(os.environ["COLDLAP_HOME"]).exists()

    page.goto(f"{demo}/compare?by=runtime&q=q8")
    page.get_by_role("button", name="Measure in pairs").click()
    expect(page.locator("#state")).to_contain_text("@candidate", **PATIENT)
