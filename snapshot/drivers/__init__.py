"""One driver per profile: what is said to the agent, and what is awaited.

A driver is a module named after its profile, with `drive(run)` and `outputs(run, normaliser)`.
"""
