description: MobileBERT's encoder on 128 tokens. It needs the transformers package.
source:
  function: models/mobilebert.py:build
weights: seeded
params:
  tokens: 128
inputs:
  - shape: [1, tokens]
    dtype: int64
    high: 30522
configs: [xnnpack_fp32]
needs:
  export_memory_gb: 3
