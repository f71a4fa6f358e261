"""Moving in from Hermes Agent. Its home is only ever read."""
