name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: 17 2 * * *

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ github.event_name == 'schedule' && 300 || 60 }}
    container:
      # The image and the old engines are made of Debian's packages.
      image: debian:12
      # The sandbox makes namespaces, mounts and cgroups.
      options: --init --privileged --cgroupns=host
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run
        if: github.event_name != 'schedule'
      - run: CI=true scripts/test --all
        if: github.event_name == 'schedule'
