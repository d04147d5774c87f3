name: shaderkit
description: Validate GPU compute shaders on software drivers and a checking simulator. Needs no GPU.

inputs:
  paths:
    description: Spec files or folders, one a line. The default is the project's settings.
    default: ""
  changed:
    description: >-
      Only kernels touched since this git ref; check out with `fetch-depth: 0`. The default is the
      base of the pull request. An empty value validates all.
    default: ${{ github.event.pull_request.base.sha }}
  shard:
    description: I/N, for a job matrix.
    default: ""
  args:
    description: More arguments for `shaderkit validate`, split at spaces.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  python-version:
    description: The Python that runs the specs.
    default: "3.12"
  requirements:
    description: A pip requirements file with what the specs import besides numpy and Hypothesis.
    default: ""

outputs:
  reports:
    description: The folder with report.json, report.xml, report.sarif and report.html.
    value: ${{ runner.temp }}/shaderkit-reports

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - id: install
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        REQUIREMENTS: ${{ inputs.requirements }}
      run: |
        venv="$RUNNER_TEMP/shaderkit-venv"
        "$PYTHON" -m venv "$venv"
        "$venv/bin/pip" install --quiet "${GITHUB_ACTION_PATH}[dawn]" ${REQUIREMENTS:+-r "$REQUIREMENTS"}
        echo "tools=$(cat "$GITHUB_ACTION_PATH"/toolkit/shaderkit/toolchain/*.py | cksum | cut -d' ' -f1)" >>"$GITHUB_OUTPUT"
    - uses: actions/cache@v4
      with:
        path: ~/.cache/shaderkit/tools
        key: shaderkit-tools-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.tools }}
    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PATHS: ${{ inputs.paths }}
        CHANGED: ${{ inputs.changed }}
        SHARD: ${{ inputs.shard }}
        ARGS: ${{ inputs.args }}
      run: |
        shaderkit="$RUNNER_TEMP/shaderkit-venv/bin/shaderkit"
        report="$RUNNER_TEMP/shaderkit-reports/report"
        read -r -a args <<<"${ARGS//$'\n'/ }"
        mapfile -t paths < <(grep . <<<"$PATHS")
        "$shaderkit" setup
        "$shaderkit" validate ${CHANGED:+--changed "$CHANGED"} ${SHARD:+--shard "$SHARD"} "${args[@]}" \
          --json "$report.json" --junit "$report.xml" --sarif "$report.sarif" --html "$report.html" \
          -- "${paths[@]}"
