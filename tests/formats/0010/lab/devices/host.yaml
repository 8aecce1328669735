description: This machine. It needs no set-up.
kind: host
threads: 1
sampling:
  min_laps: 6
  max_laps: 30
  precision: 0.02 # Stop once the interval is within 2 % of the median,
  budget_s: 3 # or after this long.
