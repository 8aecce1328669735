"""Each module measures one kind of size, in full and at a tenth: python -m benchmarks.scale.NAME"""
