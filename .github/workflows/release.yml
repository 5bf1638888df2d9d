# A tag such as v0.1.0 makes a release with the wheels, the npm packages and plain archives.
# Started by hand, it only builds them.
name: Release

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
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, npm: linux-x64 }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, npm: linux-arm64 }
          - { runner: macos-15-intel, target: x86_64-apple-darwin, npm: darwin-x64 }
          - { runner: macos-15, target: aarch64-apple-darwin, npm: darwin-arm64 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      PLATFORM: ${{ matrix.npm }}
    steps:
      - uses: actions/checkout@v5
      # On Linux it builds in a container with glibc 2.17.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2014"
          args: --profile dist --out wheels
      - name: Pack the wheel's binary for npm, and as an archive
        run: |
          mkdir dist
          cp wheels/*.whl dist
          unzip -j dist/*.whl '*/scripts/shakedown'
          tar -czf "dist/shakedown-$TARGET.tar.gz" shakedown LICENSE
          node packaging/npm/pack.cjs dist "$PLATFORM=shakedown"
      - name: Run it
        run: ./shakedown demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - name: The tag names this version
        run: grep --quiet --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/download-artifact@v5
        with:
          path: artifacts
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # Each build has the same main package for npm.
          mkdir dist
          find artifacts -type f -exec cp {} dist \;
          packaging/sources >dist/SOURCES
          (cd dist && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/* SHA256SUMS
