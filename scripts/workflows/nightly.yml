# Runs scripts/nightly every night, and publishes the dashboard on GitHub Pages.
# Copy it to .github/workflows, and point CORPUS at your packages or your dataset file.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

concurrency: nightly

# Building a package runs its code, so only the job that publishes may write.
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

  measure:
    needs: build
    runs-on: ubuntu-24.04
    container: swift:6.2-noble
    outputs:
      status: ${{ steps.nightly.outputs.status }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: silmill
      - uses: actions/cache@v4
        with:
          path: nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-
      # A finding is passed on to the last job, so that the night is still saved and published.
      - id: nightly
        run: |
          chmod +x silmill
          status=0
          SILMILL=./silmill COMMIT=$GITHUB_SHA scripts/nightly nightly "$CORPUS" || status=$?
          echo "status=$status" >>"$GITHUB_OUTPUT"
          [ $status != 2 ]
          cat nightly/site/changes.md >>"$GITHUB_STEP_SUMMARY"
      # GitHub evicts caches. Restore the history from here if that happens.
      - uses: actions/upload-artifact@v4
        with:
          name: history
          path: nightly/history.sqlite
      - uses: actions/upload-pages-artifact@v3
        with:
          path: nightly/site

  publish:
    needs: measure
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v4
      - name: Fail on a tripped gate, or a fault in silmill
        if: needs.measure.outputs.status != '0' && needs.measure.outputs.status != '3'
        run: exit 1
