"""Looking after an installation: checks, first run, the service, and moving data in and out."""
