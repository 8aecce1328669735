name: HuggingFaceTB/SmolLM2-135M-Instruct
aliases: [smollm2]
description: SmolLM2 135M Instruct, with its real weights
weights: pretrained
source:
  language:
    repository: HuggingFaceTB/SmolLM2-135M-Instruct
    prompt: "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
    expect: Paris
configs: [xnnpack_8da4w]
needs: { memory_gb: 1, export_memory_gb: 4 }
export_timeout_s: 5400
