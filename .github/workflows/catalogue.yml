name: catalogue

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  prepare:
    runs-on: ubuntu-24.04
    outputs:
      packages: ${{ steps.list.outputs.packages }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95 && cargo build --release --locked --bin kernfit
      - uses: actions/upload-artifact@v4
        with:
          name: program
          path: target/release/kernfit
      - id: list
        run: |
          packages=$(grep -oE '^[a-z][a-z0-9-]*' crates/kernfit-catalogue/catalogue/wanted.txt | jq -Rnc '[inputs] | unique')
          echo "packages=$packages" >>"$GITHUB_OUTPUT"

  shard:
    needs: prepare
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        package: ${{ fromJSON(needs.prepare.outputs.packages) }}
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - uses: actions/download-artifact@v4
        with:
          name: program
          path: ${{ runner.temp }}
      - run: chmod +x "$KERNFIT" && scripts/catalogue "$PACKAGE"
        env:
          KERNFIT: ${{ runner.temp }}/kernfit
          PACKAGE: ${{ matrix.package }}
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.package }}
          path: crates/kernfit-catalogue/catalogue

  propose:
    if: ${{ !cancelled() }}
    needs: shard
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - run: |
          scripts/catalogue --merge "$RUNNER_TEMP"/shards/*
          [ -n "$(git status --porcelain)" ] || exit 0
          rustup default 1.95
          cargo run --release --locked -p kernfit-find --example support_table
          git switch -c "catalogue-$GITHUB_RUN_ID"
          git add crates/kernfit-catalogue/catalogue crates/kernfit-find/data/support.txt
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com commit -m "Extend the catalogue"
          git push origin HEAD
          gh pr create --fill
        env:
          GH_TOKEN: ${{ github.token }}
