# A family: each entry under `models` is laid over the keys above it.
weights: seeded
inputs:
  - shape: [1, 3, 224, 224]
configs: [xnnpack_q8, xnnpack_fp32, coreml_fp16]
needs: { export_memory_gb: 2 }

models:
  - name: mv2
    description: MobileNetV2
    source: { torchvision: mobilenet_v2 }

  - name: resnet50
    description: ResNet-50
    source: { torchvision: resnet50 }

  - name: vit
    description: ViT-B/16
    source: { torchvision: vit_b_16 }
    needs: { memory_gb: 2, export_memory_gb: 4 }
