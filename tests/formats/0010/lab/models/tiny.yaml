source: {function: models/tiny.py:build}
weights: seeded
params: {layers: 2}
inputs: [{shape: [1, 8, 48, 48]}]
configs: [xnnpack_fp32]
