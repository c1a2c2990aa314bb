"""Speed and memory, measured against their targets. Run it with `nox -s bench`."""
