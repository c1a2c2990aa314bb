"""The MCP servers of a scenario. The suite stands between them and the agent, and notes what passes."""
