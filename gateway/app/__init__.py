"""Wiring, supervision, and the order of shutdown."""
