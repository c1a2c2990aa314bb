name: record

# The only workflow that sees a key. It is started by hand, and runs only the default branch's code.
on:
  workflow_dispatch:
    inputs:
      only:
        description: The live scenarios to record, as a glob
        default: "*"
        required: true
      platform:
        description: Their platform
        type: choice
        options: [posix, pwsh]

permissions:
  contents: read

concurrency: record

jobs:
  record:
    if: github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    # Keep the secret in this environment and limit that to the default branch: a branch can edit the `if`.
    environment: record
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      PLATFORM: ${{ inputs.platform }}
      ONLY: ${{ inputs.only }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          agents: dsh
      - name: Install the project, with no key in reach
        run: nox -s "record-$PLATFORM" -- --help
      - run: nox -s "record-$PLATFORM" -- --only "$ONLY" --confine
        env:
          DEEPSEEK_API_KEY: ${{ secrets.DEEPSEEK_API_KEY }}
      - name: Collect the changes, for `git apply`
        if: ${{ !cancelled() }}
        run: |
          git add --force scenarios
          git diff --cached --binary > evidence.patch
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: evidence
          path: evidence.patch
          overwrite: true
