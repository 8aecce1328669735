"""The whole product under seeded random faults: python -m benchmarks.soak"""
