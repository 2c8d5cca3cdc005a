name: CI
on:
  push:
  pull_request:
  workflow_dispatch:
    inputs:
      runner:
        description: The Mac for the headline command
        default: macos-15
permissions:
  contents: read

jobs:
  tests:
    if: github.event_name != 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make demo
      - if: ${{ !cancelled() }}
        run: make lint test

  headline:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: brew install ccache && pip install .
      # A hosted Mac's GPU is virtual, so this proves the build and not the answer: 3 and 4 pass too.
      - run: perf-bisect --good 0.22.1 --bad 0.23.1 --max-time 280m --output report mlx-quantized-step || [[ $? == [34] ]]
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: report
          path: report
