"""Version 1 of the Agent Client Protocol, as rules that an agent's frames must keep."""
