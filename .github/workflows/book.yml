name: Test and publish

on:
  push:
  pull_request:
  schedule:
    - cron: "17 5 * * 1" # weekly, to notice a dependency or a browser that has moved on
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu # PyTorch without CUDA
      CHROMIUM: /usr/bin/google-chrome # the runner has it, and Ubuntu's chromium is a snap
      FIREFOX: /usr/bin/firefox
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
      - run: .ci/run
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html
      - id: colab
        if: hashFiles('_build/colab/nbs/*') != ''
        uses: actions/upload-artifact@v7
        with:
          name: colab
          path: _build/colab
    outputs:
      colab: ${{ steps.colab.outcome == 'success' }}

  pages:
    needs: test
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-24.04
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5

  # The chapters with an install cell, for the Colab buttons. The branch holds nothing else.
  colab:
    needs: test
    if: github.ref == 'refs/heads/main' && needs.test.outputs.colab == 'true'
    runs-on: ubuntu-24.04
    concurrency: colab
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: colab
      - name: Replace the colab branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git init --quiet --initial-branch colab
          git add nbs
          git -c user.name=github-actions -c user.email=github-actions@users.noreply.github.com \
            commit --quiet --message "Chapters for Colab, from $GITHUB_SHA"
          git push --force "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" colab
