"""Ids for records."""

import os


def new_id() -> str:
    """Twelve hex digits for a person to copy, as Hermes's job ids are."""
    return os.urandom(6).hex()


def long_id() -> str:
    """Sixteen hex digits, for records that come by the million."""
    return os.urandom(8).hex()
