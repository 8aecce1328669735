"""Inputs by name, and models that a library builds. Most run here without a child process."""

import json
import socket

import pytest
import torch

from coldlap import api
from coldlap.export.child import eager
from coldlap.system.serving import RefusalError

CODE = """
import torch
class Net(torch.nn.Module):
    def forward(self, x, unused=None, shift=0, *, scale, negate=False):
        return (x * scale + shift) * (-1 if negate else 1)
x, scale, shift = (torch.full((1, 2), value) for value in (1.0, 2.0, 3.0))
"""
SHAPE = "shape: [1, 2]"


def built(lab, returned="Net()", more="", samples="[]"):
    (lab / "models/net.py").write_text(
        f"{CODE}build = lambda: {returned}\ndata = lambda: {samples}"
    )
    (lab / "models/net.yaml").write_text(
        f"source: {{function: models/net.py:build}}\nweights: seeded\n"
        f"configs: [xnnpack_fp32]\n{more}"
    )
    return eager.build(api.exports("net")[0].model_dump(mode="json"))


DATA = "data: {evaluation: models/net.py:data}\n"
SAMPLES = "[dict(scale=scale, shift=shift, x=x, label=1)]"
NAMED = f"inputs: [{{name: scale, {SHAPE}}}, {{{SHAPE}}}, {{name: shift, {SHAPE}}}]"


@pytest.mark.parametrize(
    ("given", "names", "output"),
    [
        ({"returned": "(Net(), dict(scale=scale, x=x, negate=True))"}, "scale x", -2),
        ({"returned": "(Net(), (x,), dict(shift=shift, scale=scale))"}, "x shift scale", 5),
        ({"more": DATA, "samples": SAMPLES}, "x shift scale", 5),
        ({"more": DATA + NAMED, "samples": SAMPLES}, "scale x shift", 5),
        ({"more": DATA + NAMED, "samples": "[(scale, x, shift)]"}, "scale x shift", 5),
    ],
    ids=["function", "function with both", "data", "file and named data", "file and ordered data"],
)
def test_each_input_reaches_the_argument_of_its_name(lab, given, names, output):
    model = built(lab, **given)
    assert model.signature.names_of(model.sample) == names.split()
    assert model.outputs_for(model.sample)[0].tolist() == [[output] * 2]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"more": f"inputs: [{{name: scal, {SHAPE}}}]"}, "'scal'.* one of: x, unused"),
        ({"more": f"inputs: [{{{SHAPE}}}, {{name: x, {SHAPE}}}]"}, "go to the argument 'x'"),
        ({"more": DATA, "samples": "[dict(x=x)]"}, "has no 'scale'"),
    ],
)
def test_a_wrong_or_missing_name_is_refused(lab, given, expected):
    with pytest.raises(RefusalError, match=expected):
        built(lab, **given)


def test_a_transformers_model_takes_names_and_keeps_all_its_outputs(lab):
    (lab / "hub").mkdir()
    config = {"model_type": "distilbert", "architectures": ["DistilBertForQuestionAnswering"]}
    sizes = {"dim": 8, "hidden_dim": 8, "n_layers": 1, "n_heads": 1, "vocab_size": 9}
    (lab / "hub/config.json").write_text(json.dumps(config | sizes))

    def build(name):
        (lab / "models/qa.yaml").write_text(
            f"source: {{huggingface: {lab / 'hub'}}}\nweights: seeded\nconfigs: [xnnpack_fp32]\n"
            f"inputs: [{{name: {name}, shape: [1, 5, 8]}}]"
        )
        return eager.build(api.exports("qa")[0].model_dump(mode="json"))

    model = build("inputs_embeds")
    wanted = model.module.inner(inputs_embeds=model.sample[0])
    torch.testing.assert_close(
        model.outputs_for(model.sample), [wanted.start_logits, wanted.end_logits]
    )
    with pytest.raises(RefusalError, match="no such argument"):
        build("input_embeds")


def test_a_seeded_segmenter_downloads_no_backbone(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("It tried to download."))
    order = {"weights": "seeded", "model": {"name": "segmenter"}}
    assert eager.from_hub("torchvision", "lraspp_mobilenet_v3_large", order).backbone
