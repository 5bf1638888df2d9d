name: Shakedown
description: Fuzz an MCP server, or check its release, in a sandbox, and fail only for what is new.
branding:
  icon: activity
  color: blue

inputs:
  check:
    description: "`diff` for a pull request, `fuzz` for a search of everything, `qa` for a release."
    default: fuzz
  server:
    description: >-
      The command that starts the server. Quotes group words, and nothing is expanded.
      Leave it out if shakedown.toml names the server.
    default: ""
  args:
    description: More flags, such as `--time 1m --fail-on high`. They are split as `server` is.
    default: ""
  min-working:
    description: >-
      The job fails unless this share of the tools worked.
      If empty, it goes by `args` or shakedown.toml, and otherwise is 50%.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  out:
    description: Where the reports go, from the working directory.
    default: shakedown-out

outputs:
  verdict:
    description: PASS, PASS WITH CAVEATS or FAIL; empty if no report was written.
    value: ${{ steps.run.outputs.verdict }}
  reports:
    description: The folder with report.md, report.json, report.sarif and junit.xml.
    value: ${{ steps.run.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Make the sandbox available
      id: prepare
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/prepare"'

    - name: Download Shakedown
      id: download
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: '"$GITHUB_ACTION_PATH/.github/action/download"'

    - name: Restore Shakedown
      if: ${{ !steps.download.outputs.found }}
      uses: actions/cache/restore@v4
      id: restore
      with:
        path: ${{ runner.temp }}/shakedown/bin
        key: ${{ steps.prepare.outputs.key }}

    - name: Build Shakedown
      if: ${{ !steps.download.outputs.found && steps.restore.outputs.cache-hit != 'true' }}
      shell: bash
      working-directory: ${{ github.action_path }}
      run: cargo install --locked --force --path . --root "$RUNNER_TEMP/shakedown"

    # Saved now, since a job that fails for a finding saves nothing at its end.
    - name: Keep Shakedown
      if: ${{ !steps.download.outputs.found && steps.restore.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/shakedown/bin
        key: ${{ steps.prepare.outputs.key }}

    - name: Run Shakedown
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SHAKEDOWN: ${{ runner.temp }}/shakedown/bin/shakedown
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_SERVER: ${{ inputs.server }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_MIN_WORKING: ${{ inputs.min-working }}
        INPUT_OUT: ${{ inputs.out }}
        EVENT_BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
      run: '"$GITHUB_ACTION_PATH/.github/action/run"'
