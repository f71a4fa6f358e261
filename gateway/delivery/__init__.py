"""From a result to the platform: targets, duplicates, the outbox, retries and pacing."""
