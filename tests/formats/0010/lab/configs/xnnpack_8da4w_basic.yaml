description: A language model with its weights rounded to 4 bits, and no custom operators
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
