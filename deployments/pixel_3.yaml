description: mv3 and both quantized Llamas on the private rooted Pixel 3s, every two hours.
flow: benchmark
schedule:
  every: 2h
parameters:
  models:
    - mv3
    - meta-llama/Llama-3.2-1B-Instruct-SpinQuant_INT4_EO8
    - meta-llama/Llama-3.2-1B-Instruct-QLORA_INT4_EO8
  pools: [google_pixel_3_private_rooted]
  # The Llamas are skipped until HF_TOKEN gives access to Meta's weights, or you add:
  # weights: seeded
