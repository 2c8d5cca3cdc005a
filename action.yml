name: perf-bisect
description: Fail a pull request that is slower, or find the commit that made a Python package slower.
branding:
  icon: activity
  color: orange

inputs:
  workload:
    description: A script with its arguments, or `--` and a command. It is split into words, and no shell reads it.
  asv:
    description: In place of a workload, a pattern for benchmarks of the project's asv suite. `.` is all of them.
  good:
    description: The fast release, tag or commit. With `good` or `bad` it bisects; with neither it is a gate.
  bad:
    description: The slow one.
  label:
    description: On an `issues` event, the label by which a maintainer has the issue's own code bisected.
    default: perf-bisect
  options:
    description: Further options of perf-bisect, such as `--undo` or `--min-effect 5%`.
  max-time:
    description: After this long it reports what it knows. Keep it below the job's own limit.
    default: 150m
  path:
    description: The checkout.
    default: .
  artifact:
    description: The name under which the reports are uploaded. With `auto` it is new at each use. Empty for none.
    default: auto
  token:
    description: Only for fetching the history that a shallow checkout lacks.
    default: ${{ github.token }}

outputs:
  outcome:
    description: found, gradual, no-regression, inconclusive or compared.
    value: ${{ steps.measure.outputs.outcome }}
  gate:
    description: passed or failed; empty for a bisection.
    value: ${{ steps.measure.outputs.gate }}
  requirement:
    description: What avoids the slowdown today, such as `lib<1.2`.
    value: ${{ steps.measure.outputs.requirement }}
  commits:
    description: The culprits' hashes, separated by spaces.
    value: ${{ steps.measure.outputs.commits }}
  report:
    description: The folder of the reports.
    value: ${{ steps.measure.outputs.report }}

runs:
  using: composite
  steps:
    # uv's Pythons run from any folder, also on self-hosted runners and in containers.
    - id: uv
      uses: astral-sh/setup-uv@v7
      with:
        enable-cache: false

    - name: Install the tool
      shell: bash
      env:
        UV: ${{ steps.uv.outputs.uv-path }}
      run: |
        "$UV" venv --quiet --clear --no-project --managed-python --python 3.12 "$RUNNER_TEMP/perf-bisect"
        "$UV" pip install --quiet --compile-bytecode --python "$RUNNER_TEMP/perf-bisect" "$GITHUB_ACTION_PATH"

    - name: Deepen the checkout
      shell: bash
      working-directory: ${{ inputs.path }}
      env:
        TOKEN: ${{ inputs.token }}
      run: '"$RUNNER_TEMP/perf-bisect/bin/python" -I -m bisect_perf.cli.action deepen'

    - uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/perf-bisect-cache
        key: perf-bisect-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}
        restore-keys: perf-bisect-${{ runner.os }}-${{ runner.arch }}-

    - id: measure
      name: Measure
      shell: bash
      working-directory: ${{ inputs.path }}
      env:
        INPUT_WORKLOAD: ${{ inputs.workload }}
        INPUT_ASV: ${{ inputs.asv }}
        INPUT_GOOD: ${{ inputs.good }}
        INPUT_BAD: ${{ inputs.bad }}
        INPUT_LABEL: ${{ inputs.label }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_MAX_TIME: ${{ inputs.max-time }}
        PERF_BISECT_CACHE_DIR: ${{ runner.temp }}/perf-bisect-cache
        PERF_BISECT_CACHE_SIZE: ${{ env.PERF_BISECT_CACHE_SIZE || '2GB' }}
      run: '"$RUNNER_TEMP/perf-bisect/bin/python" -I -m bisect_perf.cli.action measure'

    # Not after an issue's code, which could have left anything in it for the default branch's jobs.
    # A pull request's cache would serve no other, and push out those that do.
    - if: ${{ !cancelled() && steps.measure.outputs.report && github.event_name != 'issues' && github.event_name != 'pull_request' && github.event_name != 'merge_group' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/perf-bisect-cache
        key: perf-bisect-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ steps.measure.outputs.id }}

    - if: ${{ !cancelled() && steps.measure.outputs.report && inputs.artifact }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact == 'auto' && format('perf-bisect-report-{0}', steps.measure.outputs.id) || inputs.artifact }}
        path: ${{ steps.measure.outputs.report }}
