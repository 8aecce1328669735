name: HuggingFaceTB/SmolLM2-135M-Instruct
aliases: [smollm2]
description: SmolLM2 135M Instruct, with its real weights
weights: pretrained
source:
  language:
    architecture: smollm2
    repository: HuggingFaceTB/SmolLM2-135M-Instruct
    prompt: "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
    expect: Paris
    shape:
      dim: 576
      hidden_dim: 1536
      n_layers: 30
      n_heads: 9
      n_kv_heads: 3
      vocab_size: 49152
      rope_theta: 100000
configs: [xnnpack_8da4w]
needs: { memory_gb: 1, export_memory_gb: 4 }
export_timeout_s: 5400
