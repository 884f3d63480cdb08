# Dumps and runs a corpus on several machines, and merges the results.
# Copy it to .github/workflows, and point CORPUS at your packages or your dataset file.
name: Sharded run

on: workflow_dispatch

# Building a package runs its code, so the jobs get no more than they need.
permissions:
  contents: read

env:
  CORPUS: datasets/sample/sources

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --release --locked
      - uses: actions/upload-artifact@v4
        with:
          name: silmill
          path: target/release/silmill

  shard:
    needs: build
    runs-on: ubuntu-24.04
    container: swift:6.2-noble
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: silmill
      # Exit code 3 means that some input failed, and the rest is whole.
      - run: |
          chmod +x silmill
          ./silmill dump "$CORPUS" --shard "$SHARD" -o dumps || [ $? = 3 ]
          ./silmill run dumps --shard "$SHARD" -o shard || [ $? = 3 ]
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard
      - uses: actions/upload-artifact@v4
        with:
          name: logs-${{ matrix.shard }}
          path: dumps/*/*.log
          if-no-files-found: ignore

  merge:
    needs: shard
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: silmill
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - run: |
          chmod +x silmill
          ./silmill merge shards/* -o merged || [ $? = 3 ]
      - uses: actions/upload-artifact@v4
        with:
          name: results
          path: merged
