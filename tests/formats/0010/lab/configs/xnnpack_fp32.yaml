description: XNNPACK in float32
recipe: xnnpack
backend: XnnpackBackend
min_sqnr_db: 40
