"""Fanning jobs out over worker processes."""
