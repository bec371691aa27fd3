name: Checks and bundles

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  PYTHONUTF8: "1"

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, windows-2022, macos-14]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run

  bundle:
    if: github.event_name != 'pull_request'
    strategy:
      fail-fast: false
      matrix:
        include:
          # A Linux bundle runs only on systems at least as new as the one that built it.
          - system: ubuntu-22.04
            display: xvfb-run --auto-servernum
            python: .venv/bin/python
            program: dist/Dubito/dubito
          - system: windows-2022
            python: .venv/Scripts/python
            program: dist/Dubito/dubito-cli.exe
          - system: macos-14
            python: .venv/bin/python
            program: dist/Dubito.app/Contents/MacOS/dubito-cli
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install Dubito, and the libraries that its window needs
        run: ${{ matrix.display }} python3 installer/start.py --screenshot "$RUNNER_TEMP/start.png"
      - name: Build the bundle
        run: |
          ${{ matrix.python }} -m pip install -c .venv/pins.txt -e ".[bundle]"
          ${{ matrix.python }} installer/bundle/build.py
      - name: Try the bundle
        run: ${{ matrix.display }} ${{ matrix.python }} installer/bundle/check.py ${{ matrix.program }}
      - uses: actions/upload-artifact@v5
        with:
          name: Dubito-${{ runner.os }}
          path: dist/Dubito-*
          if-no-files-found: error
          compression-level: 0
          retention-days: 14
