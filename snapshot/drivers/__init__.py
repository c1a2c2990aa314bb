"""What is said to the agent, and what is awaited. `snapshot.profiles` lists the driver of each profile."""
