name: replay

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  replay:
    strategy:
      fail-fast: false
      matrix:
        platform: [posix, pwsh]
        shard: [1/3, 2/3, 3/3]
    runs-on: ubuntu-latest # it has PowerShell too
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          agents: dsh
      - run: nox -s replay-${{ matrix.platform }} -- --shard ${{ matrix.shard }} --strict --fresh --confine
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: part-${{ strategy.job-index }}
          path: .snapshot
          include-hidden-files: true # or nothing under .snapshot is uploaded
          if-no-files-found: error
          overwrite: true

  report:
    needs: replay
    # A skipped job would count as a passed check.
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v7
        with:
          pattern: part-*
          path: parts
      - run: nox -s report -- --suite scenarios --from parts --out report
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report
          overwrite: true
