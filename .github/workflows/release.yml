name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup default 1.95
      - run: scripts/release
      - name: The tag has to be the version
        if: github.ref_type == 'tag'
        run: ls "dist/kernfit-${GITHUB_REF_NAME#v}"-*.whl
      - name: Earlier releases can import this catalogue
        if: matrix.runner == 'ubuntu-24.04'
        run: cargo run --locked -p kernfit -- catalogue export dist/kernfit.catalogue
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      # The package index trusts this workflow, so no password is stored.
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
      - run: rm dist/kernfit.catalogue
      - uses: pypa/gh-action-pypi-publish@release/v1
