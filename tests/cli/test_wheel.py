import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_measures_mv3_in_an_empty_folder_with_no_server(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    (empty := tmp_path / "empty").mkdir()

    def installed(*arguments):
        env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        argv = [sys.executable, "-m", "coldlap", *arguments, "--json"]
        done = subprocess.run(argv, cwd=empty, env=env, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout)

    assert str(tmp_path / "site") in installed("doctor")["findings"][0]["detail"]
    (result,) = installed("run", "mv3")["results"]
    assert (result["config"], result["status"]) == ("xnnpack_q8", "measured")
    assert result["program"]["check"]["sqnr_db"] > 10
    assert list(empty.iterdir()) == []
    assert str(empty / "models/mv3.yaml") in installed("init")["written"]
    assert list((empty / "flows").iterdir()) == []
