description: Measures two programs, configs or runtimes against each other, on demand.
flow: compare
parameters:
  a: mv3:xnnpack_fp32
  b: mv3:xnnpack_q8
  pool: host
