description: A language model with its weights rounded to 4 bits, and ExecuTorch's fused attention
recipe: language
# The settings are keys of ExecuTorch's LlmConfig.
settings:
  backend.xnnpack.enabled: true
  backend.xnnpack.extended_ops: true
  quantization.qmode: 8da4w
  quantization.group_size: 32
  quantization.embedding_quantize: "8,0"
backend: XnnpackBackend
operators: ["llama::custom_sdpa", "llama::update_cache"]
