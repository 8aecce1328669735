description: MobileNetV3-Small
source:
  torchvision: mobilenet_v3_small
# Seeded, so that a first run downloads nothing. `--weights pretrained` fetches torchvision's.
weights: seeded
inputs:
  - shape: [1, 3, 224, 224]
configs: [xnnpack_q8, xnnpack_fp32, coreml_fp16]
needs:
  export_memory_gb: 2
