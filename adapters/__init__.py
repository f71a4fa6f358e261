"""One platform each, one attempt per call. No database, no retry policy."""
