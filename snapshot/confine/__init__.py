"""Confining a run on Linux: a cell of namespaces, in which all of its processes start."""
