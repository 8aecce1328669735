description: The encoder of all-MiniLM-L6-v2, on 2 to 128 tokens
source: { huggingface: sentence-transformers/all-MiniLM-L6-v2 }
weights: pretrained
params: { tokens: 128 }
dynamic:
  tokens: { min: 2, max: 128 }
inputs:
  - { shape: [1, tokens], dtype: int64, high: 30522 }
  - { shape: [1, tokens], dtype: int64 }
data:
  calibration: models/sentences.py:calibration
  evaluation: models/sentences.py:evaluation
quality: cosine
configs: [xnnpack_fp32, xnnpack_fp16, xnnpack_q8, xnnpack_dq8]
