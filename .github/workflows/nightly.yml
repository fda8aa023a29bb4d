# A million seeds that no earlier night has tried. Copy this file to sweep your own scenario.
name: nightly
on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
permissions:
  contents: read
env:
  SEEDS: "1000000"
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-go@v7
        with:
          go-version-file: go.mod
      - run: go build -trimpath -o simrun ./cmd/simrun
      - uses: actions/upload-artifact@v7
        with:
          name: simrun
          path: simrun
  sweep:
    needs: build
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3, 4, 5, 6, 7]
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: simrun
      # The verdict is the merge's to give, so only bad flags fail here.
      - run: |
          chmod +x simrun
          ./simrun -json -start "$((GITHUB_RUN_NUMBER * SEEDS + 1))" -seeds "$SEEDS" -shard "$SHARD/8" > "shard-$SHARD.json" || test $? -ne 2
        env:
          SHARD: ${{ matrix.shard }}
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.json
  report:
    needs: sweep
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          chmod +x simrun
          ./simrun merge -out report shard-*.json
      - if: ${{ !cancelled() }}
        run: cat report/report.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: report
