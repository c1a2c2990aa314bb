"""One scenario, run inside a worker. `scenario.py` lists the stages."""
