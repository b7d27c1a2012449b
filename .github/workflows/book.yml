name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
          cache: pip
      - name: Allow the user namespaces that the grading sandbox needs
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  # Publishing does not wait for these.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
          cache: pip
      - run: python -m pip install -r requirements.txt
      - name: Run the package's tests, skipping those that need Chromium, TeX or Linux's sandbox
        run: env -u CI python -m pytest -q -ra -n auto --dist worksteal
        env:
          OPENBLAS_NUM_THREADS: "1"

  # This needs Settings > Pages > Source to be "GitHub Actions"; until then it fails with a 404.
  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-24.04
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
