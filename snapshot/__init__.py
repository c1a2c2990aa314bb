"""Test a real coding agent against a recorded model."""

__version__ = "0.1.0"
