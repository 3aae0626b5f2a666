# Copy this file to .github/workflows. The GPU job takes the self-hosted runners that have the
# label in the repository variable GPU_RUNNER, or else the label `gpu`.
name: cuexit
on:
  push:
    branches: [main]
  # A pull request runs its author's code on the GPU machines: keep approval for forks turned on.
  pull_request:

permissions:
  contents: read

jobs:
  simulator:
    # The GPU machines run what is built here, so their glibc must be no older than this one's.
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.100
      - run: ci/build built
      - run: built/cuexit run --backend sim --no-skips --junit results/sim.xml --html results/sim.html --artifacts results/artifacts
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: simulator, path: results }
      # An upload would drop the executable bits.
      - run: tar -cf built.tar built
      - uses: actions/upload-artifact@v4
        with: { name: built, path: built.tar }

  gpu:
    needs: simulator
    runs-on: [self-hosted, linux, "${{ vars.GPU_RUNNER || 'gpu' }}"]
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        part: [1, 2, 3, 4]
    env:
      CUEXIT_BUILT: built
      CUEXIT_RESULTS: results
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { name: built }
      - run: tar -xf built.tar
      - run: ci/gpu ${{ matrix.part }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: "gpu-part-${{ matrix.part }}", path: results }

  merge:
    needs: gpu
    if: ${{ !cancelled() && needs.gpu.result != 'skipped' }}
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/download-artifact@v4
        with: { name: built }
      - uses: actions/download-artifact@v4
        with: { pattern: gpu-part-*, merge-multiple: true, path: results }
      - run: tar -xf built.tar
      - run: built/cuexit merge results/part-*.json --report results/all.json --junit results/all.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: { name: gpu, path: results }
