description: Races a model's configs on one device, and names the one to ship, on demand.
flow: choose
parameters:
  models: [mv3]
  pools: [host]
