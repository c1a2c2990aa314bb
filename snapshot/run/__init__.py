"""The stages of one scenario, and the pool of workers that runs many."""
