"""iPhones on a Mac, and the launch of ExecuTorch's Benchmark app that Device Farm shares."""
