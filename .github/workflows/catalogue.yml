name: catalogue

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  propose:
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: |
          rustup default 1.95
          scripts/catalogue
          [ -n "$(git status --porcelain)" ] || exit 0
          cargo run --release --locked -p kernfit-find --example support_table
          git switch -c "catalogue-$GITHUB_RUN_ID"
          git add crates/kernfit-catalogue/data crates/kernfit-find/data/support.txt
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com commit -m "Extend the catalogue"
          git push origin HEAD
          gh pr create --fill
        env:
          GH_TOKEN: ${{ github.token }}
