"""What is said to the agent, and what is awaited. `snapshot.run.drivers` lists the driver of each profile."""
