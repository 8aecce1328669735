"""The whole product as `make demo` starts it, followed from page to page."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.sim.phone.bench import NEEDS
from tests.support.cli import eventually
from tests.support.programs import require
from tests.web.reading import hidden_fields, link, when_ended, words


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


@pytest.mark.slow
def test_from_the_overview_to_a_change_to_its_result_to_measuring_again(demo):
    http = httpx.Client(base_url=demo, follow_redirects=True, timeout=120)
    overview = http.get("/")
    assert "<strong>Simulated." in overview.text
    news = overview.text.partition("Scheduled models")[0]
    badges = set(re.findall(r'class="badge \w+">(\w+)', news))
    assert badges == {"regression", "failing", "silent", "unavailable"}

    change = http.get(re.search(r'href="(/changes/\w+)"', news)[1])
    result = http.get(link(change, "the result of"))
    old = http.get(f"/api{result.url.path}").json()
    run = http.post("/actions/measure", data=hidden_fields(result)).url.path

    page = when_ended(http, run)
    assert re.search(f"completed.*Measuring {old['model']}", words(page)), words(page)
    new = http.get("/api" + re.search(r'href="(/results/\w+)"', page.text)[1]).json()

    assert new["id"] != old["id"]
    assert all(new[key] == old[key] for key in ("model", "config", "pool", "params", "runtime"))
    assert new["unit"]["simulated"]
    rates = [each["metrics"]["decode_tokens_per_s"]["median"] for each in (new, old)]
    assert rates[0] == pytest.approx(rates[1], rel=0.05)
    assert new["run"] in link(page, "Prefect run")
    assert not Path(os.environ["COLDLAP_HOME"]).exists()

    sides = hidden_fields(http.get("/compare?by=runtime&q=q8"))
    paired = http.post("/actions/compare-series", data={side: sides[side][0] for side in "ab"})
    assert "@candidate" in words(http.get(paired.url.path, params={"log": 1}))
