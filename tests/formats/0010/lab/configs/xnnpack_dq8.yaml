description: XNNPACK with 8-bit weights, and activations that are quantized as it runs
recipe: xnnpack
settings:
  quantize: true
  dynamic: true
backend: XnnpackBackend
