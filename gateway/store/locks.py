"""File locks, which the system gives back the moment that their holder dies."""

import fcntl
import os
from pathlib import Path


def hold(path: Path) -> int | None:
    """Takes the lock, and gives the descriptor that keeps it. None if another process has it."""
    path.parent.mkdir(exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def lock_of(home: Path, holder: str) -> Path:
    return home / "locks" / f"{holder}.lock"
