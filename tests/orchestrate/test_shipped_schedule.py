"""The shipped `pixel_3` deployment, on a phone that runs real ARM code."""

import json

from tests.orchestrate.serving import Api, Machine
from tests.support.labs import FEW_TOKENS, edit


def test_pixel_3_measures_and_uploads_mv3_and_both_llamas(
    exported, native_build, bench, lab, home, tmp_path
):
    native_build("aarch64")
    programs = [exported(model) for model in ("mv3", "llama-spinquant", "llama-qlora")]
    for file in (lab / "deployments").iterdir():
        if file.stem != "pixel_3":
            file.unlink()
    edit(lab / "deployments/pixel_3.yaml", {"# weights: seeded": "weights: seeded"})
    # An emulator is slow, and its times are far from steady.
    with (lab / "devices/google_pixel_3_private_rooted.yaml").open("a") as pool:
        pool.write("iterations: 2\nwarmup: 1\nsampling: {trust_within: 1000}\n")
    bench.add(cpu="cortex-a76", speed=500)
    machine = Machine(tmp_path, {})
    with machine.serving("up", "--port", "0"):
        assert not Api(machine.announced["api"]).deployments()["pixel_3"]["paused"]
        run = machine.coldlap(
            "trigger", "pixel_3", *FEW_TOKENS, "--laps", 2, "--wait", "--json"
        ).json
    found = [(each["model"], each["status"], each["runner"]) for each in run["results"]]
    assert sorted(found) == sorted((each.model, "measured", "native") for each in programs)
    files = (home.path / "published").rglob("result.json")
    records = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert {each["model"]["name"] for each in records} == {each.model for each in programs}
