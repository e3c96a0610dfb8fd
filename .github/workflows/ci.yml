name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    container:
      image: debian:12
      options: --shm-size=1g --security-opt seccomp=unconfined # For MPI, and so that the sanitizers can fix their addresses.
    steps:
      - name: Install git and the CUDA Toolkit
        run: |
          apt-get update
          apt-get install -y --no-install-recommends ca-certificates curl git
          curl -fsSLO https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64/cuda-keyring_1.1-1_all.deb
          dpkg -i cuda-keyring_1.1-1_all.deb
          rm cuda-keyring_1.1-1_all.deb
          apt-get update
          apt-get install -y --no-install-recommends cuda-compiler-13-0 cuda-cudart-dev-13-0 cuda-cccl-13-0 \
            cuda-driver-dev-13-0 cuda-nvtx-13-0 libcublas-dev-13-0 libcusolver-dev-13-0 libcusparse-dev-13-0 \
            libcurand-dev-13-0 libnvjitlink-dev-13-0
          echo /usr/local/cuda-13.0/bin >>"$GITHUB_PATH"
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
      - run: .ci/run
