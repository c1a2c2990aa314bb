"""The two values of a run: the `Case` that goes in, and the `Trace` that comes out."""
