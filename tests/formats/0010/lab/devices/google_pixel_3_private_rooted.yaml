description: Rooted Pixel 3s on this machine's adb server, with locked clocks.
kind: adb
select:
  properties:
    ro.product.model: Pixel 3
root: true
memory_gb: 4
clocks:
  mode: locked
  percent: 50 # Of each cluster's top frequency. `coldlap doctor --pool` checks that it holds.
cooldown:
  max_c: 36.5 # No lap starts warmer. A Pixel 3 reports throttling from 39 °C.
  min_battery_percent: 30
