from coldlap.lab.lab import Lab

MODEL = """\
source: {{torchvision: mobilenet_v2}}
weights: {0}
quality: {1}
configs: [xnnpack_fp32]
params: {{batch: {2}, gain: {3}, serial: "007"}}
inputs: [{{shape: [batch, {4}], dtype: {5}}}]
"""


def lab_of(root, model, pool):
    for name, text in {"models/net.yaml": model, "devices/phones.yaml": pool}.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(text)
    lab = Lab(root)
    return lab.models["net"], lab.pools["phones"]


def test_keywords_in_any_case_and_quoted_sizes_mean_what_they_say(tmp_path):
    plain = MODEL.format("seeded", "top1", 1, 0.5, 3, "int8")
    typed = MODEL.format("Seeded", "Top1", '"1"', 0.5, '"3"', "INT8")
    model, pool = lab_of(tmp_path / "a", typed, 'kind: ADB\nplatform: Android\nthreads: "2"')
    assert (model, pool) == lab_of(tmp_path / "b", plain, "kind: adb\nthreads: 2")
    assert model.params == {"batch": 1, "gain": 0.5, "serial": "007"}
