description: XNNPACK with 8-bit weights and activations, calibrated before the export
recipe: xnnpack
settings:
  quantize: true
  # keep_float: [fc, "layer4.*"] leaves the modules of those names in float32.
backend: XnnpackBackend
