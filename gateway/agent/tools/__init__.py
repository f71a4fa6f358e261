"""The tools that the agent brings itself."""
