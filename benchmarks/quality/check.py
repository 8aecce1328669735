"""Prints the quality of each `.pte` file, with nothing of coldlap: `check.py MODEL FILE...`."""

import json
import sys
from pathlib import Path
from statistics import fmean

import torch
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime

sys.path.append(str(Path(__file__).parent / "lab/models"))


def resnet18(name):
    import photos
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    samples = [([photo.contiguous()], model(photo)) for photo in photos.evaluation()]
    return samples, sqnr if "sqnr" in name else lambda a, b: float(a.argmax() == b.argmax())


def minilm():
    import sentences
    import transformers

    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").eval()
    inputs = [[each["input_ids"], each["attention_mask"]] for each in sentences.evaluation()]
    return [(each, model(*each).last_hidden_state) for each in inputs], cosine


def cosine(a, b):
    a, b = a.double().flatten(), b.double().flatten()
    return float(a @ b / (a.norm() * b.norm()))


def sqnr(a, b):
    return float(10 * torch.log10(a.double().square().sum() / (a.double() - b).square().sum()))


def main(name, *files):
    portable_lib._unsafe_reset_threadpool(1)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    samples, score = minilm() if name == "minilm" else resnet18(name)
    figures = []
    for file in files:
        method = Runtime.get().load_program(file).load_method("forward")
        figures.append(fmean(score(wanted, method.execute(given)[0]) for given, wanted in samples))
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
