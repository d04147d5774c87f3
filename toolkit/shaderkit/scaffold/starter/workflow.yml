name: shaderkit

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  SHADERKIT_SOURCE: @SOURCE@

jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # --changed needs the history
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/shaderkit/tools
          key: shaderkit-tools-${{ runner.os }}-${{ hashFiles('.github/workflows/shaderkit.yml') }}
      - name: Install
        run: |
          pip install "${SHADERKIT_SOURCE:?say where pip gets shaderkit, at the top of this file}"
          pip install "shaderkit[dawn]" # adds Chrome's WebGPU to the copy above
          shaderkit setup
      - name: Validate
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: shaderkit validate ${BASE:+--changed "$BASE"} --html shaderkit.html
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: shaderkit
          path: shaderkit.html
