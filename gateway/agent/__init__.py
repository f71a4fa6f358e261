"""Providers, the model loop and its tools."""
