"""Errors, limits, JSON, YAML and file helpers that every other package uses."""
