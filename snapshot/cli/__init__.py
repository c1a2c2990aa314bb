"""The Invoke tasks and the `snapshot` command."""
