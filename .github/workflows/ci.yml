name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  kernels:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - id: shaderkit
        uses: ./
        with:
          shard: ${{ matrix.shard }}/2
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: shaderkit-${{ matrix.shard }}
          path: ${{ steps.shaderkit.outputs.reports }}

  tests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/shaderkit/tools
          key: test-tools-${{ hashFiles('toolkit/shaderkit/toolchain/*.py') }}
      - run: ci/test

  # These runners have no GPU, so the kernels run in the simulator.
  systems:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: windows-latest, bin: .venv/Scripts}
          - {os: macos-latest, bin: .venv/bin}
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      SHADERKIT_TOOLS: ${{ github.workspace }}/.tools
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
        if: runner.os == 'Windows'
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: .tools/naga
          key: naga-${{ matrix.os }}-${{ hashFiles('toolkit/shaderkit/toolchain/programs.py') }}
      - run: ci/setup
      - run: ${{ matrix.bin }}/pytest tests/system/test_anywhere.py
