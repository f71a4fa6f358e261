"""The HTTP server: API, triggers, metrics, the platforms' HTTP modes and the dashboard."""
