"""One driver per profile: what is said to the agent, and what is awaited."""
