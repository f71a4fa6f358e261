"""People in Slack and Telegram: access, routing, commands and conversations."""
