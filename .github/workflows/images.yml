name: Images

on:
  push:
    tags: ["v*"]

permissions:
  contents: read
  packages: write

jobs:
  publish:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: grep --fixed-strings "__version__ = \"${GITHUB_REF_NAME#v}\"" bin/delune/__init__.py
      - name: Make room for the CUDA image
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - name: Build and push
        env:
          DELUNE_BUILD_OPTIONS: --label org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          TOKEN: ${{ secrets.GITHUB_TOKEN }}
        run: |
          images=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}
          docker login "${images%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          containers/build --push "$images"
