description: ExecuTorch's Benchmark app and its .xctestrun file. See docs/iphone.md.
folder: runtimes/ios # Or an archive, a URL or a repository. See docs/runtimes.md.
