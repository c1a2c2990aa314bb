"""`python -m snapshot` is the `snapshot` command."""

from snapshot.cli.program import main

main()
