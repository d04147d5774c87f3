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
    description: >-
      The folder with report.json, report.xml, report.sarif and report.html. Each use of the action
      in a job has its own.
    value: ${{ steps.install.outputs.reports }}

# The scripts use no arrays, since macOS has bash 3.2.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false # the job's later steps keep their own Python
    - id: install
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        REQUIREMENTS: ${{ inputs.requirements }}
      run: |
        use=1 suffix=""
        while [ -e "$RUNNER_TEMP/shaderkit-venv$suffix" ]; do use=$((use + 1)); suffix="-$use"; done
        venv="$RUNNER_TEMP/shaderkit-venv$suffix"
        echo "reports=$RUNNER_TEMP/shaderkit-reports$suffix" >>"$GITHUB_OUTPUT"
        # In a container or on a self-hosted runner, this Python does not find its own library.
        if [ "$RUNNER_OS" = Linux ]; then
          export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
          echo "libraries=$LD_LIBRARY_PATH" >>"$GITHUB_OUTPUT"
        fi
        "$PYTHON" -m venv "$venv"
        if [ "$RUNNER_OS" = Windows ]; then bin="$venv/Scripts"; else bin="$venv/bin"; fi
        set -- "${GITHUB_ACTION_PATH}[dawn]"
        if [ -n "$REQUIREMENTS" ]; then set -- "$@" -r "$REQUIREMENTS"; fi
        "$bin/python" -P -m pip install --quiet "$@"
        tools=$("$bin/python" -P -c 'from shaderkit.toolchain import folders; print(folders.tools_folder(), end="")')
        version=$(cd "$GITHUB_ACTION_PATH" && cat toolkit/shaderkit/toolchain/*.py | cksum | cut -d' ' -f1)
        printf '%s\n' "bin=$bin" "tools=$tools" "version=$version" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.install.outputs.tools }}
        key: shaderkit-tools-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.version }}
    - id: setup
      shell: bash
      env:
        BIN: ${{ steps.install.outputs.bin }}
        LIBRARIES: ${{ steps.install.outputs.libraries }}
      run: |
        if [ -n "$LIBRARIES" ]; then export LD_LIBRARY_PATH="$LIBRARIES"; fi
        "$BIN/shaderkit" setup
    # Saved at once: actions/cache would save nothing after a finding.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.install.outputs.tools }}
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: validate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BIN: ${{ steps.install.outputs.bin }}
        LIBRARIES: ${{ steps.install.outputs.libraries }}
        REPORT: ${{ steps.install.outputs.reports }}/report
        PATHS: ${{ inputs.paths }}
        CHANGED: ${{ inputs.changed }}
        SHARD: ${{ inputs.shard }}
        ARGS: ${{ inputs.args }}
      run: |
        if [ -n "$LIBRARIES" ]; then export LD_LIBRARY_PATH="$LIBRARIES"; fi
        set -f
        set -- validate ${CHANGED:+"--changed=$CHANGED"} ${SHARD:+"--shard=$SHARD"} $ARGS \
          --json "$REPORT.json" --junit "$REPORT.xml" --sarif "$REPORT.sarif" --html "$REPORT.html" --
        while read -r path; do
          if [ -n "$path" ]; then set -- "$@" "$path"; fi
        done <<END
        $PATHS
        END
        "$BIN/shaderkit" "$@"
