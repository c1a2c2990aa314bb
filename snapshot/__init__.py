"""Test a real coding agent against a recorded model."""

__version__ = "0.2.0"
