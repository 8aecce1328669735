name: Qwen/Qwen3-0.6B
aliases: [qwen3]
description: Qwen3 0.6B
weights: pretrained
source:
  language:
    architecture: qwen3
    repository: Qwen/Qwen3-0.6B
    prompt: "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"
    expect: Paris
    shape:
      dim: 1024
      hidden_dim: 3072
      n_layers: 28
      n_heads: 16
      n_kv_heads: 8
      head_dim: 128
      vocab_size: 151936
      norm_eps: 0.000001
      rope_theta: 1000000
configs: [xnnpack_8da4w]
needs: { memory_gb: 3, export_memory_gb: 9 }
export_timeout_s: 5400
