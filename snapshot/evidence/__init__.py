"""Compares what a run produced with what is committed, and stores new evidence."""
