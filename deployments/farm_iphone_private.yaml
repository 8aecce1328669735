flow: benchmark
description: Private iPhone 15s in AWS Device Farm, every two hours.
schedule: {every: 2h}
paused: true  # It spends device minutes. Write false to turn it on.
pay_for_language_models: true  # Once it is on, it also pays for the Llamas if it has their weights.
parameters:
  models:
    - mv3
    - meta-llama/Llama-3.2-1B-Instruct-SpinQuant_INT4_EO8
    - meta-llama/Llama-3.2-1B-Instruct-QLORA_INT4_EO8
  pools: [apple_iphone_15_private]
  # The Llamas are skipped until HF_TOKEN gives access to Meta's weights, or you add:
  # weights: seeded
