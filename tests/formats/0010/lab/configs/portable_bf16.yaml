description: A language model in bfloat16 with no back end, which is ExecuTorch's baseline
recipe: language
# The settings are keys of ExecuTorch's LlmConfig.
settings:
  model.dtype_override: bf16
operators: ["llama::custom_sdpa", "llama::update_cache"]
