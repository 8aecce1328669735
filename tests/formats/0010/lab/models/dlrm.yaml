description: A DLRM recommender with 13 dense and 26 sparse features
source:
  function: models/dlrm.py:build
weights: seeded
params:
  batch: 1
inputs:
  - shape: [batch, 13]
  - shape: [batch, 26]
    dtype: int64
    high: 10000
configs: [xnnpack_fp32, xnnpack_q8]
needs:
  export_memory_gb: 2
