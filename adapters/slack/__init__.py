"""Slack. Importing this package loads no SDK."""
