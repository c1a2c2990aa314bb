"""Confining a run on Linux: a sandbox of namespaces, in which all of its processes start."""
