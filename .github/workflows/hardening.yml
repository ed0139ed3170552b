name: Hardening

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sanitizers:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: .ci/sanitize

  fuzzers:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        fuzzer: [files, tables]
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: .ci/sanitize tests/fuzz ${{ matrix.fuzzer }} -max_total_time=600
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: findings-${{ matrix.fuzzer }}
          path: build/sanitize/crash-*

  builds:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.14", check: .ci/lowest }
          - { python: "3.15", check: .ci/clang }
          - { python: "3.15", check: .ci/wheels }
          - { python: "3.15", check: .ci/matrix }
          - { python: "3.14t", check: .ci/pythons }
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # pip clones the checkout
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: ${{ matrix.check }}

  onnxruntime:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: | # the last is the default
            3.13
            3.14
      - run: .ci/onnxruntime python3.13
