description: Meta's 4-bit QLoRA checkpoint, on XNNPACK
recipe: language
# The settings are keys of ExecuTorch's LlmConfig.
settings:
  backend.xnnpack.enabled: true
  backend.xnnpack.extended_ops: true
  base.preq_mode: preq_8da4w_out_8da8w
  base.preq_group_size: 32
  base.preq_embedding_quantize: "8,0"
  quantization.use_qat: true
  base.use_lora: 16
backend: XnnpackBackend
operators: ["llama::custom_sdpa", "llama::update_cache"]
