"""Hosting jobs: the tick, starting and finishing runs, alerts, budgets and audit files."""
