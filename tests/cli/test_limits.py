"""What is past a limit is refused in a few words, within a cap on memory and on CPU time."""

import gzip
import resource
import tarfile

import pytest

from tests.support.cli import coldlap

MEMORY_BYTES, CPU_S = 3 * 2**29, 30
LAUGHS = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 18)
)


def refusal(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))

    done = coldlap(*arguments, preexec_fn=cap)
    assert done.status == 2, done.err
    assert len(done.out + done.err) < 1000
    return done.out + done.err


def huge(path, size=2**36):
    with path.open("wb") as file:
        file.truncate(size)
    return path


@pytest.mark.parametrize(
    ("text", "words"),
    [(LAUGHS, "50000 values"), ("a: " + "[" * 100_000, "20 deep"), (None, "larger than")],
    ids=["aliases", "nesting", "size"],
)
def test_a_lab_file(lab, text, words):
    file = lab / "models/bad.yaml"
    file.write_text(text) if text else huge(file)
    assert words in refusal("run", "bad")


def test_a_plan_of_a_billion_jobs(lab):
    thousand = ",".join(map(str, range(1, 1001)))
    sweep = [f"--set={name}={thousand}" for name in ("prompt_tokens", "new_tokens")]
    sweep.append(f"--set=threads={','.join(map(str, range(1, 257)))}")
    assert "more than 10000 jobs" in refusal("run", "llama-qlora,llama-spinquant", *sweep)


def test_an_import_or_a_log_that_is_huge_or_unzips_to_be(tmp_path):
    (bomb := tmp_path / "bomb.gz").write_bytes(gzip.compress(b"1" * 2**24) * 500)
    for file in (bomb, huge(tmp_path / "huge.log")):
        assert "more than 256 MiB" in refusal("import", file)
    assert "larger than" in refusal("doctor", "--dumpsys", tmp_path / "huge.log")


@pytest.mark.parametrize(("depth", "words"), [(900, "20 deep"), (200_000, "too large")])
def test_an_import_that_nests(tmp_path, depth, words):
    (file := tmp_path / "deep.json").write_text('{"a":' * depth + "1" + "}" * depth)
    assert words in refusal("import", file)


def test_an_archive_that_unpacks_to_a_terabyte(lab):
    member = tarfile.TarInfo("executor_runner")
    member.size = 2**40
    (lab / "build.tar").write_bytes(member.tobuf() + bytes(10240))
    (lab / "runtimes/android.yaml").write_text("archive: build.tar")
    assert "more than the limit" in refusal("run", "tiny", "--pool", "adb")
