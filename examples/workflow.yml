# Copy this to .github/workflows/ in the repository that holds your hostsim project.
# Set the variables HOSTSIM_WHEEL (the address of a Linux wheel that you built) and HOSTSIM_MODEL,
# and the model's key.
name: hostsim
on: pull_request
permissions:
  contents: read
env:
  HOSTSIM_WHEEL: ${{ vars.HOSTSIM_WHEEL }}
jobs:
  blame:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v7
      - run: pipx install "$HOSTSIM_WHEEL"
      # Install what your server needs here.
      - run: hostsim blame --model "$MODEL" --shard "$SHARD/4" --fail-on server --max-trials 500
        env:
          MODEL: ${{ vars.HOSTSIM_MODEL }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      # --baseline leaves out the traces, which hold your server's data.
      - run: hostsim runs export --baseline --output "shard-$SHARD.jsonl"
        if: ${{ !cancelled() }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shard-*.jsonl
  summary:
    needs: blame
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - run: pipx install "$HOSTSIM_WHEEL"
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: hostsim report --format markdown shard-*.jsonl >>"$GITHUB_STEP_SUMMARY"
