"""The pool, and what a worker does with one scenario. `pipeline.py` shows the whole path."""
