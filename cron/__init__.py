"""When work runs and what its result means. No SQL, no chat platform, no model SDK."""
