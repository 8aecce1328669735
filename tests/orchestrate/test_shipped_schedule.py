"""The shipped `pixel_3` deployment, on a phone that runs real ARM code."""

import json

from coldlap.lab.lab import Lab
from coldlap.orchestrate.deployments import check_deployments, register
from coldlap.orchestrate.rest import server
from coldlap.store.results import iter_results
from tests.orchestrate.serving import Api, run_here
from tests.support.labs import edit
from tests.support.phones import TRUSTING


def test_pixel_3_measures_and_uploads_mv3_and_both_llamas(
    exported, native_build, bench, lab, home, prefect_server
):
    native_build("aarch64")
    programs = [exported(model) for model in ("mv3", "llama-spinquant", "llama-qlora")]
    for file in (lab / "deployments").iterdir():
        if file.stem != "pixel_3":
            file.unlink()
    edit(lab / "deployments/pixel_3.yaml", {"# weights: seeded": "weights: seeded"})
    # An emulator is slow, and its times are far from steady.
    with (lab / "devices/google_pixel_3_private_rooted.yaml").open("a") as pool:
        pool.write(f"iterations: 2\nwarmup: 1\nlap_s: 0\nsampling: {TRUSTING}\n")
    bench.add(cpu="cortex-a76", speed=500)
    with server(home, 60) as rest:
        try:
            (pixel,) = register(rest, Lab(lab), home, check_deployments(Lab(lab), home)[:1], [])
            assert not pixel.paused
            few = {"prompt_tokens": [4], "new_tokens": [2]}
            run = run_here(Api(prefect_server).create("pixel_3", params=few, laps=2))
        finally:
            register(rest, Lab(lab), home, [], [])
    found = [(each.model, each.status, each.runner) for each in iter_results(home.db, run=run)]
    assert sorted(found) == sorted((each.model, "measured", "native") for each in programs)
    files = (home.path / "published").rglob("result.json")
    records = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert {each["model"]["name"] for each in records} == {each.model for each in programs}
