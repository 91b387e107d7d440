# A tag such as v0.1.0 gives a draft release with a wheel for each platform and the npm package.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, macos-15-intel, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v7
        with:
          node-version: 24
      - run: pip install "maturin[zig]==1.17.1"
      # zig links against an old glibc, so that the binary runs on more than the newest Linux.
      - run: python scripts/package.py -- --zig --compatibility manylinux2014
        if: runner.os == 'Linux'
      - run: python scripts/package.py
        if: runner.os != 'Linux'
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
  release:
    needs: wheel
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: scripts/package.py --only npm && scripts/package.py --only check
      # The wheels' names hold the crate's version, so a tag that differs matches no file.
      - run: gh release create "$GITHUB_REF_NAME" --draft dist/hostsim-"${GITHUB_REF_NAME#v}"{-*.whl,.tgz}
        if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
