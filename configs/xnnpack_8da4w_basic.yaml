description: xnnpack_8da4w with much slower attention, for a runtime with no language kernels
recipe: language
# The settings are keys of ExecuTorch's LlmConfig.
settings:
  backend.xnnpack.enabled: true
  backend.xnnpack.extended_ops: true
  quantization.qmode: 8da4w
  quantization.group_size: 32
  quantization.embedding_quantize: "8,0"
  model.use_sdpa_with_kv_cache: false
backend: XnnpackBackend
