# Copy this to .github/workflows/, and name your copy of coldlap in place of ./ below.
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
      - uses: actions/checkout@v5
        with:
          path: base
          ref: ${{ github.event.pull_request.base.sha }}
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: |
          pip install executorch
          python base/export.py base.pte
          python export.py head.pte
      - uses: ./
        with:
          base: base.pte
          head: head.pte
          budget: 120
          require: |
            p90_ms<20
            size_mb<15
