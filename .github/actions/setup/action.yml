name: setup
description: Python, Nox, user namespaces and the cache of installed agents.

inputs:
  python:
    description: The Python version.
    default: "3.11"
  agents:
    description: A name for the agents that the job installs. Empty for no cache.
    default: ""

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      id: python
      with:
        python-version: ${{ inputs.python }}
    # Confinement and some agents' own sandboxes need user namespaces, which Ubuntu forbids by default.
    - run: sudo sysctl -ew kernel.apparmor_restrict_unprivileged_userns=0
      shell: bash
    - run: pip install "nox[uv]"
      shell: bash
    - run: echo "SNAPSHOT_CACHE=$RUNNER_TEMP/agents" >> "$GITHUB_ENV"
      shell: bash
    # An agent that pip installed works only with the Python that installed it.
    - uses: actions/cache@v5
      if: inputs.agents != ''
      with:
        path: ${{ runner.temp }}/agents
        key: agents-${{ inputs.agents }}-${{ runner.os }}-${{ steps.python.outputs.python-version }}-${{ hashFiles('snapshot/suite/presets/*.yml', 'scenarios/suite.yml', 'examples/*/suite.yml') }}
