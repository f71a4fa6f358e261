"""Loads python-telegram-bot without two optional extras, which would stay in an idle gateway's memory.

Where they are installed, httpx loads rich and pygments for its own command line, and the library loads cryptography
for Telegram Passport. Both carry on if that import fails. Import this before `telegram`.
"""

import sys
from importlib import import_module

EXTRAS = ("httpx._main", "cryptography.hazmat.backends")


def _load() -> None:
    hidden = [name for name in EXTRAS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        import_module("telegram")
    finally:
        for name in hidden:
            del sys.modules[name]


_load()
