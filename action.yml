name: coldlap
description: Measures a pull request against its base, applies requirements, and comments.
inputs:
  base:
    description: The old side, as a .pte file or MODEL[:CONFIG][@RUNTIME].
    required: true
  head:
    description: The new side, written the same way.
    required: true
  data:
    description: A folder of evaluation samples, or a language model's text. It gates quality too.
    default: ""
  accept-loss:
    description: By how much the new side's quality may be lower, as in 0.01 for one point.
    default: ""
  tokenizer:
    description: The tokenizer of .pte files that are language models.
    default: ""
  require:
    description: Requirements on the new side, one a line, such as p90_ms<20.
    default: ""
  pool:
    description: Where to measure.
    default: host
  margin:
    description: The least change that matters.
    default: 2%
  pairs:
    description: A fixed number of pairs, in place of stopping at a verdict.
    default: ""
  budget:
    description: The most seconds that the comparison may take.
    default: ""
  fail-if-slower:
    description: Whether the step fails when the new side is slower, or of worse quality.
    default: "true"
  fail-if-unsure:
    description: Whether it fails when the comparison or a requirement stays unsure.
    default: "false"
  lab:
    description: The lab's folder, if it is not the working folder or the built-in lab.
    default: ""
  comment-name:
    description: Tells comments apart, where a pull request uses this action more than once.
    default: latency
  github-token:
    description: A token that may write to pull requests.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Install coldlap, unless the job has done so
      shell: bash
      run: |
        command -v coldlap && exit
        python3 -m venv "$RUNNER_TEMP/coldlap-venv"
        "$RUNNER_TEMP/coldlap-venv/bin/pip" install --quiet \
          -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
        mkdir "$RUNNER_TEMP/coldlap-bin"
        ln -s "$RUNNER_TEMP/coldlap-venv/bin/coldlap" "$RUNNER_TEMP/coldlap-bin/"
        echo "$RUNNER_TEMP/coldlap-bin" >>"$GITHUB_PATH"
    - name: Measure and comment
      shell: bash
      # Inputs travel as data, so that no branch name or title can become shell code.
      env:
        INPUTS: ${{ toJSON(inputs) }}
      # GitHub signals only the first process of a step that it cancels.
      run: exec python3 "$GITHUB_ACTION_PATH/action/pull_request.py"
