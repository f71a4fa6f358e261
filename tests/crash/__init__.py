"""The crash campaign and the soak. `make soak ARGS=--help` shows how to run them at length."""
