description: XNNPACK in float16. The program still takes and gives float32.
recipe: xnnpack
settings:
  fp16: true
backend: XnnpackBackend
min_sqnr_db: 20
