# Builds every wheel and archive, and tries each on its own system. A tag such as v0.2.0 also drafts a release.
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
  build:
    name: Build ${{ matrix.system }}
    runs-on: ubuntu-24.04
    # Its compilers are the tested ones, and its C library decides the manylinux tag.
    container: debian:12
    timeout-minutes: 40
    strategy:
      matrix:
        include:
          - system: linux-x86_64
            compiler: g++
          - system: linux-aarch64
            compiler: g++-aarch64-linux-gnu
          - system: windows-x86_64
            compiler: g++-mingw-w64-x86-64-posix
    steps:
      - name: Install the compilers
        env:
          COMPILER: ${{ matrix.compiler }}
        run: |
          apt-get update
          apt-get install -y --no-install-recommends bzip2 ca-certificates g++ git make python3-venv "$COMPILER"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Build the wheel and the archive
        env:
          SYSTEM: ${{ matrix.system }}
        run: make "archive-$SYSTEM"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist/

  build-macos:
    name: Build macos-arm64
    runs-on: macos-15
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install build && python packaging/build_wheel.py
      - uses: actions/upload-artifact@v4
        with:
          name: macos-arm64
          path: dist/

  try:
    name: Try ${{ matrix.system }}
    needs: [build, build-macos]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: linux-x86_64
            runner: ubuntu-24.04
          - system: linux-aarch64
            runner: ubuntu-24.04-arm
          - system: windows-x86_64
            runner: windows-2025
          - system: macos-arm64
            runner: macos-15
    env:
      SYSTEM: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist
      - name: Try the wheel, and the archive where there is one
        run: |
          wheel=$(echo dist/*.whl)
          pip install "${wheel}[package]"
          packages=("--package=$wheel")
          for archive in dist/*-"$SYSTEM".*; do
            if [ -e "$archive" ]; then packages+=("--package=$archive"); fi
          done
          pytest packaging/tests "${packages[@]}"

  draft:
    name: Draft the release
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: artifacts
      - name: Attach every file, with its digest
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mkdir dist
          cp --update=none artifacts/*/* dist  # each system has the same sdist
          cd dist
          test -e "keytune-${GITHUB_REF_NAME#v}.tar.gz"  # the tag must be the package's version
          sha256sum keytune-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
