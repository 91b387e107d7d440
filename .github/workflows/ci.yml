name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - uses: actions/cache@v6
        with:
          path: ~/.cache/hostsim-tests
          key: tools-${{ hashFiles('scripts/*', '.ci/run') }}
      # The real host programs run in a network namespace, which Ubuntu keeps from ordinary users.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: PATH="$RUNNER_TEMP/bin:$PATH" .ci/run
