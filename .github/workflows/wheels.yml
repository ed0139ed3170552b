name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    strategy:
      fail-fast: false
      matrix:
        # Each platform builds on its own hardware, so that every wheel is tested.
        os:
          - ubuntu-latest # x86-64
          - ubuntu-24.04-arm # aarch64
          - macos-latest # arm64
          - macos-15-intel # x86-64
        python: [cp314, cp314t, cp315, cp315t]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: python -m pip install "cibuildwheel>=4.4"
      - run: python -m cibuildwheel --output-dir dist # as pyproject.toml configures it
        env:
          CIBW_BUILD: ${{ matrix.python }}-*
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}-${{ matrix.python }}
          path: dist/*.whl

  # The wheels for Windows are compiled on Linux, with Clang, and then tested on Windows.
  windows-wheels:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.14", "3.14t", "3.15", "3.15t"]
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the script clones the checkout
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/windows --build-only
      - uses: actions/upload-artifact@v4
        with:
          name: dist-windows-${{ matrix.python }}
          path: dist/*.whl

  windows-tests:
    needs: windows-wheels
    strategy:
      fail-fast: false
      matrix:
        python: ["3.14", "3.14t", "3.15", "3.15t"]
    runs-on: windows-latest
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: dist-windows-${{ matrix.python }}
          path: dist
      - run: rm -r fasttree # so that only the wheel can be imported
      - if: ${{ !endsWith(matrix.python, 't') }}
        run: python -m pip install "$(echo dist/*.whl)[test]" && python -m pytest -q
      - if: endsWith(matrix.python, 't')
        run: python -m pip install dist/*.whl --group light-test && python -m pytest -q @tests/light.txt

  sdist:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: python -m pip install build && python -m build --sdist
      - name: The tag names the version
        if: github.ref_type == 'tag'
        run: test -f "dist/fasttree-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-source
          path: dist/*.tar.gz

  # docs/platforms.md says how to set up the environment, without which PyPI refuses the upload.
  publish:
    if: github.event_name == 'push'
    needs: [wheels, windows-tests, sdist]
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
