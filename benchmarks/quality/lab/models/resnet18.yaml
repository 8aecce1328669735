source: { timm: timm/resnet18.a1_in1k }
weights: pretrained
inputs:
  - shape: [1, 3, 224, 224]
data:
  evaluation: models/photos.py:evaluation
quality: top1

models:
  - name: resnet18
    description: ResNet-18, calibrated on photographs
    data: { calibration: models/photos.py:calibration }
    configs: [xnnpack_fp32, xnnpack_fp16, xnnpack_q8, xnnpack_dq8]

  - name: resnet18-noise
    description: The same with no calibration data, to show what that costs
    configs: [xnnpack_q8]

  - name: resnet18-sqnr
    description: Calibrated on photographs, and judged by all its scores instead of the top one
    data: { calibration: models/photos.py:calibration }
    quality: sqnr
    configs: [xnnpack_q8]

  - name: resnet18-noise-sqnr
    description: The same with no calibration data
    quality: sqnr
    configs: [xnnpack_q8]
