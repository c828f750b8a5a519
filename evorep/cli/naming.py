"""Names for output folders."""

import secrets
import time


def fresh_name() -> str:
    """Sorts by time. The suffix keeps launches within one second apart."""
    return f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(3)}"
