"""Language models that are named by their folder, and their quality on a text."""

import json
import math
import random

import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from coldlap import api
from coldlap.core.quality import Scores
from coldlap.export.child import language
from coldlap.judge.quality import change_between
from coldlap.runners.child.engine import Decoder, Loaded
from tests.support.cli import coldlap_here

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "vocab_size": 300,
    "initializer_range": 0.2,
    "pad_token_id": 0,
}
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 5e5}
LONG = {"short_factor": [1.5] * 12, "long_factor": [3.0] * 12, "partial_rotary_factor": 0.75}
LINEAR = {f"linear_{part}_head_dim": 16 for part in ("key", "value")}
FAMILIES = {
    "Llama": {
        "rope_parameters": LLAMA3
        | {"rope_type": "llama3", "original_max_position_embeddings": 8192},
        "max_position_embeddings": 131072,
    },
    "Qwen2": {"tie_word_embeddings": True},
    "Qwen3": {"head_dim": 48},
    "Qwen3_5": LINEAR | {"head_dim": 32, "layer_types": ["linear_attention", "full_attention"]},
    "Phi3": {"rope_parameters": LONG | {"rope_type": "longrope"}, "max_position_embeddings": 8192},
    "Lfm2": {"layer_types": ["conv", "full_attention"]},
}


def write_model(folder, family="Llama", **options):
    torch.manual_seed(0)
    kind = getattr(transformers, f"{family}ForCausalLM")
    model = kind(kind.config_class(**SIZES | options)).eval()
    for name, each in model.named_parameters():
        each.data += 0.2 * torch.randn(each.shape) * ("norm" in name or "bias" in name)
    model.save_pretrained(folder)
    words = Tokenizer(models.WordLevel({f"w{n}": n for n in range(300)}, "w0"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("w1 $A", special_tokens=[("w1", 1)])
    words.enable_truncation(10)
    words.save(str(folder / "tokenizer.json"))
    return model


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_the_logits_that_transformers_does(family, tmp_path, monkeypatch):
    theirs = write_model(tmp_path / "model", family, **FAMILIES[family])
    monkeypatch.chdir(tmp_path)
    model = {"base": {"folder": "model"}, "source": {"language": None}}
    ours = language.float_model({"model": model, "weights": "pretrained"}, 40, print)
    tokens = list(range(5, 45))
    ours(tokens[::-1])  # It must leave no state behind.
    expected = theirs(torch.tensor([tokens])).logits[0]
    torch.testing.assert_close(ours(tokens), expected, atol=2e-3, rtol=2e-3)


def test_another_family_is_refused_with_the_way_on(lab):
    (folder := lab / "gpt").mkdir()
    (folder / "config.json").write_text('{"model_type": "gpt2"}')
    (folder / "model.safetensors").touch()
    (lab / "models/gpt.yaml").write_text("source: {language: {folder: gpt}}")
    done = coldlap_here("run", "gpt", "--dry-run")
    assert (done.status, "family gpt2" in done.err, "model.pte --tok" in done.err) == (
        2,
        True,
        True,
    )


@pytest.mark.slow
def test_quality_is_what_a_separate_count_gives_for_the_model_and_for_its_bare_file(lab, home):
    theirs = write_model(lab / "chat", num_hidden_layers=1)
    (lab / "models/chat.yaml").write_text("source: {language: {folder: chat, context: 32}}")
    tokens = [1, *random.Random(0).choices(range(2, 300), k=170)]
    (text := lab / "text.txt").write_text("\r\n".join(f"w{n}" for n in tokens[1:]), "utf-16")
    limits = ("--require", "kl_divergence<5", "--require", "perplexity<2", "--laps", 1)
    short = ("--set", "prompt_tokens=4", "--set", "new_tokens=4", "--json")
    done = coldlap_here(
        "run", "chat", "--data", text, *limits, *short, "--set", "context_tokens=0,20"
    )
    shallow, deep = done.json["results"]
    assert (done.status, [each["holds"] for each in deep["requirements"]]) == (3, [True, False])
    assert [each["params"].get("context_tokens") for each in (shallow, deep)] == [None, 20]

    decoder, rows = Decoder(Loaded(path := deep["program"]["path"])), []
    for start in range(0, 160, 32):
        chunk = [1, *tokens[start + 1 : start + 32]]
        wanted = theirs(torch.tensor([chunk])).logits[0].detach().log_softmax(-1)
        got = [decoder.logits_after(chunk[: at + 1], at).log_softmax(-1) for at in range(31)]
        for own, base, token in zip(got[16:], wanted[16:], chunk[17:], strict=False):
            same, divergence = own.argmax() == base.argmax(), base.exp() @ (base - own)
            rows.append([float(each) for each in (same, -own[token], -base[token], divergence)])
    top1, loss, float_loss, divergence = torch.tensor(rows).mean(0).tolist()
    quality = deep["program"]["quality"]
    figures = [
        quality[name]["value"] for name in ("perplexity", "float_perplexity", "kl_divergence")
    ]
    assert (quality["metric"], quality["samples"]) == ("top1", 5)
    expected = [top1, math.exp(loss), math.exp(float_loss), divergence]
    assert [quality["value"], *figures] == pytest.approx(expected, rel=0.02)

    (bare,) = api.export(api.request(path, tokenizer=lab / "chat/tokenizer.json", data=text))
    bare = bare.quality
    assert (bare.perplexity.value, bare.kl_divergence) == (pytest.approx(figures[0]), None)
    too_deep = coldlap_here("run", "chat", *short, "--set", "context_tokens=25")
    assert (too_deep.status, "come to 33" in too_deep.err) == (2, True)
    seeded = coldlap_here("run", "chat", "--weights", "seeded", "--data", text, *limits, *short)
    assert (seeded.status, "has no perplexity" in seeded.err) == (2, True)


def test_programs_of_two_float_models_are_held_against_the_text():
    def scores(losses, floats):
        names, same = tuple("abcd"), {"metric": "top1", "sha256": "", "definition": "text"}
        figures = {"scores": [0.9] * 4, "log_losses": losses, "float_log_losses": floats}
        return Scores(**same, **figures, names=names, fingerprints=names, needs_reference=True)

    good, bad = [3.0, 3.2, 2.9, 3.1], [3.2, 3.41, 3.09, 3.3]
    assert change_between(scores(good, good), scores(bad, good)).metric == "top1"
    found = change_between(scores(good, good), scores(bad, bad))
    assert (found.metric, found.verdict, found.outcome) == ("perplexity", "worse", "slower")
    assert found.low < found.b - found.a < found.high
    assert change_between(scores(good, good), scores(bad, bad), 0.3).verdict == "same"
    assert json.loads(found.model_dump_json())["changed"][0] == "b"
