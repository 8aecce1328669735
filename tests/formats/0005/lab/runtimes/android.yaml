description: ExecuTorch's executor_runner and llama_main, built for arm64-v8a. See docs/phones.md.
folder: runtimes/android # Or an archive, a URL or a repository. See docs/runtimes.md.
