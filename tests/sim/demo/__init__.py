"""The whole product on simulated phones, with some weeks of invented history: `make demo`."""
