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
