# Copy this to .github/workflows/, and name your copy of coldlap in place of YOUR_ORGANISATION.
# export.py stands for your own script that writes a .pte file.
name: latency
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: latency-${{ github.ref }}
  cancel-in-progress: true
jobs:
  latency:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
      # The checkout is a merge commit, and its first parent is the base that it was merged into.
      - run: git worktree add base HEAD^1
      - uses: actions/checkout@v5
        with:
          repository: YOUR_ORGANISATION/coldlap
          path: coldlap
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # This brings torch, and the very ExecuTorch that will measure. The action then installs nothing.
      - run: pip install -c coldlap/constraints.txt ./coldlap
      - run: |
          python base/export.py base.pte
          python export.py head.pte
      - uses: ./coldlap
        with:
          base: base.pte
          head: head.pte
          data: samples # A folder with one file for each sample, and its label.
          budget: 120
          require: |
            p90_ms<20
            size_mb<15
