"""What a plan settles for a language model: its load mode, and whether its tokens fit."""

import pytest

from coldlap import api
from coldlap.core.errors import InputError
from coldlap.lab.lab import Lab
from coldlap.lab.plan import plan
from tests.sim.phone import make_runtime
from tests.support.labs import edit


def modes(model, pool, *asked):
    request = api.request(model, pools=pool, params={"load_mode": asked} if asked else {})
    return [(job.load_mode, job.params.get("load_mode")) for job in api.plan(request).jobs]


def test_a_language_model_is_mapped_and_other_models_keep_their_runners_mode(lab):
    assert modes("llama-qlora", "adb") == modes("llama-qlora", "host") == [("mmap", None)]
    assert (modes("mv3", "adb"), modes("mv3", "host")) == ([("file", None)], [("mmap", None)])
    make_runtime(lab / "runtimes/android")
    assert modes("llama-qlora", "adb") == [("mlock", None)]


def test_only_a_mode_other_than_the_default_is_a_parameter(lab):
    assert modes("llama-qlora", "adb", "file", "mmap") == [("file", "file"), ("mmap", None)]
    assert modes("mv3", "adb", "file", "mlock") == [("file", None), ("mlock", "mlock")]


@pytest.mark.parametrize(
    ("pool", "mode", "message"),
    [
        ("host", "file", "python runner .* cannot give load_mode=file .* can load with mmap"),
        ("adb", "map", "Unknown load_mode 'map'. Did you mean 'mmap'"),
    ],
)
def test_a_mode_that_cannot_be_given_is_refused(lab, pool, mode, message):
    with pytest.raises(InputError, match=message):
        modes("mv3", pool, mode)


def test_a_models_own_parameter_of_that_name_keeps_its_meaning(lab):
    edit(lab / "models/tiny.yaml", {"{layers: 2}": "{layers: 2, load_mode: lazy}"})
    assert modes("tiny", "adb", "mmap", "eager") == [("file", "mmap"), ("file", "eager")]


def test_a_users_runner_that_has_no_load_modes_goes_on_reading_the_file(lab, home):
    (lab / "runtimes/android").mkdir()
    (lab / "runtimes/android/coldlap_runner").write_bytes(
        b"\x7fELF XnnpackBackend\0llama::custom_sdpa.out\0llama::update_cache.out\0"
    )
    request = api.request("llama-qlora", pools="adb")
    assert [job.load_mode for job in plan(Lab(lab), home, request).jobs] == ["file"]
    with pytest.raises(InputError, match="cannot give load_mode=mmap"):
        plan(Lab(lab), home, request.but(params={"load_mode": ["mmap"]}))


def test_a_prompt_that_cannot_fit_is_refused_with_the_users_numbers(lab):
    assert api.plan(api.request("llama-qlora", params={"prompt_tokens": [1984]})).jobs
    with pytest.raises(
        InputError, match="holds 2048 tokens, but prompt_tokens=4000 and new_tokens=64"
    ):
        api.plan(api.request("llama-qlora", params={"prompt_tokens": [8, 4000]}))


def test_the_context_of_a_users_program_is_read_from_its_file(exported):
    program = exported("llama-qlora")
    request = api.request(program.path, tokenizer=program.tokenizer, params={"new_tokens": [1985]})
    with pytest.raises(InputError, match=r"holds 2048 tokens.* come to 2049"):
        api.plan(request)
