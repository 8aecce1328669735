# Meta's repositories are gated. Set HF_TOKEN, or give `folder` beside a `repository`,
# or measure with `--weights seeded`.
weights: pretrained
source:
  language:
    architecture: llama3_2
    gated: true
    expect: Paris
    shape:
      dim: 2048
      hidden_dim: 8192
      n_layers: 16
      n_heads: 32
      n_kv_heads: 8
      vocab_size: 128256
needs: { memory_gb: 3, export_memory_gb: 11 }
export_timeout_s: 5400

models:
  - name: meta-llama/Llama-3.2-1B-Instruct-SpinQuant_INT4_EO8
    aliases: [llama-spinquant]
    description: Llama 3.2 1B Instruct, 4-bit, rotated with SpinQuant
    source: { language: { repository: meta-llama/Llama-3.2-1B-Instruct-SpinQuant_INT4_EO8 } }
    configs: [llama3_spinquant]

  - name: meta-llama/Llama-3.2-1B-Instruct-QLORA_INT4_EO8
    aliases: [llama-qlora]
    description: Llama 3.2 1B Instruct, 4-bit, trained with LoRA adaptors
    source: { language: { repository: meta-llama/Llama-3.2-1B-Instruct-QLORA_INT4_EO8 } }
    configs: [llama3_qlora]

  - name: meta-llama/Llama-3.2-1B
    aliases: [llama-bf16]
    description: Llama 3.2 1B with its original weights, the baseline of the two above
    source: { language: { repository: meta-llama/Llama-3.2-1B } }
    configs: [portable_bf16, xnnpack_8da4w]
    needs: { memory_gb: 6, export_memory_gb: 12 }
