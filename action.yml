name: hostsim
description: Fail a pull request only where it makes a model misuse an MCP server's tools, and mark the line at fault.
inputs:
  project:
    description: The folder that holds hostsim.toml.
    default: .
  model:
    description: A model of the project, or API:NAME. By default each host has its own. With no key, the run is rehearsed.
    default: ""
  args:
    description: More flags for hostsim, such as --max-cost 5. They are split at white space, and quotes mean nothing.
    default: ""
  package:
    description: The path or address of a hostsim wheel. Without it, the hostsim on PATH is used, or else one is built with cargo.
    default: ""
  baseline:
    description: A name for the baseline. Give each job its own if several jobs check one project.
    default: default
runs:
  using: composite
  steps:
    - name: Install hostsim
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: |
        if [ -n "$PACKAGE" ]; then
          python3 -m venv "$RUNNER_TEMP/hostsim-venv"
          "$RUNNER_TEMP/hostsim-venv/bin/pip" install --quiet --force-reinstall "$PACKAGE"
          # Only the binary goes on PATH, so that the server keeps its own Python.
          mkdir -p "$RUNNER_TEMP/hostsim/bin"
          cp "$RUNNER_TEMP/hostsim-venv/bin/hostsim" "$RUNNER_TEMP/hostsim/bin/"
          echo "$RUNNER_TEMP/hostsim/bin" >>"$GITHUB_PATH"
        elif ! command -v hostsim >/dev/null; then
          cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/hostsim"
          echo "$RUNNER_TEMP/hostsim/bin" >>"$GITHUB_PATH"
        fi

    # A pull request takes the baseline of its base commit, or else the latest one.
    - name: Fetch the baseline
      id: baseline
      uses: actions/cache/restore@v6
      with:
        path: ${{ inputs.project }}/.hostsim/baseline
        key: hostsim-${{ inputs.baseline }}@${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.sha }}
        restore-keys: hostsim-${{ inputs.baseline }}@

    - name: Run hostsim
      id: hostsim
      shell: bash
      env:
        PROJECT: ${{ inputs.project }}
        MODEL: ${{ inputs.model }}
        ARGS: ${{ inputs.args }}
        FETCHED: ${{ steps.baseline.outputs.cache-matched-key }}
      run: |
        # Fetching a baseline keeps it in the cache, which is all that a scheduled run is for.
        if [[ $GITHUB_EVENT_NAME == schedule && $FETCHED == *"@$GITHUB_SHA"* ]]; then
          exit 0
        fi
        case $GITHUB_EVENT_NAME in
          push | schedule | workflow_dispatch) job=record ;;
          *) job=check ;;
        esac
        set -f
        # One stream, so that the runner reads hostsim's lines in the order of writing.
        # shellcheck disable=SC2086
        hostsim ci "$job" -C "$PROJECT" ${MODEL:+--model "$MODEL"} $ARGS 2>&1
        echo "job=$job" >>"$GITHUB_OUTPUT"

    - name: Keep the baseline
      if: steps.hostsim.outputs.job == 'record'
      uses: actions/cache/save@v6
      with:
        path: ${{ inputs.project }}/.hostsim/baseline
        key: hostsim-${{ inputs.baseline }}@${{ github.sha }}-${{ github.run_id }}-${{ github.run_attempt }}
