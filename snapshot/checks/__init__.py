"""What can be wrong with a run without any evidence. Each is a function of a `Case` and its `Trace`."""
