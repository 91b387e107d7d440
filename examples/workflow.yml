# Copy this to .github/workflows/ in the repository that holds your hostsim project.
# Set the variables HOSTSIM_GIT (where to install hostsim from) and HOSTSIM_MODEL, and the model's key.
name: hostsim
on: pull_request
permissions:
  contents: read
env:
  HOSTSIM_GIT: ${{ vars.HOSTSIM_GIT }}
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
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$HOSTSIM_GIT" hostsim
      # Install what your server needs here.
      - run: hostsim blame --model "$MODEL" --shard "$SHARD/4" --fail-on tool-definition --max-trials 500
        env:
          MODEL: ${{ vars.HOSTSIM_MODEL }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      # --baseline leaves out the traces, which hold your server's data.
      - run: hostsim runs export --baseline --output "shard-$SHARD.jsonl"
        if: ${{ !cancelled() }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shard-*.jsonl
  summary:
    needs: blame
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - run: cargo install --locked --git "$HOSTSIM_GIT" hostsim
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: hostsim report --format markdown shard-*.jsonl >>"$GITHUB_STEP_SUMMARY"
