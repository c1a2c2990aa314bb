"""Running a `Case` to get its `Trace`. `stages.py` lists the stages."""
