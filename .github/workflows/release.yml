name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    strategy:
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-22.04 }
          - { platform: linux-arm64, runner: ubuntu-22.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: scripts/setup.sh
      - run: cargo build --release --locked
      - run: target/release/pgtwice validate-all --test fixtures/demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/release/pgtwice
  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          registry-url: https://registry.npmjs.org
      - uses: actions/download-artifact@v4
        with:
          path: binaries
      - name: Pack
        run: |
          for folder in binaries/*; do
            platform=${folder##*/}
            chmod +x "$folder/pgtwice"
            node npm/pack.mjs dist "$folder/pgtwice" "$platform"
            tar -czf "dist/pgtwice-$platform.tar.gz" -C "$folder" pgtwice
          done
          test -f "dist/pgtwice-${GITHUB_REF_NAME#v}.tgz"
      - name: Publish to npm, the launcher last
        run: |
          for package in ./dist/pgtwice-{linux,darwin}-*.tgz "./dist/pgtwice-${GITHUB_REF_NAME#v}.tgz"; do
            npm publish "$package"
          done
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
      - run: gh release create "$GITHUB_REF_NAME" dist/* --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}
