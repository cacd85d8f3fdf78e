"""A limit on work that a user's regular expression could make endless."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

SECONDS = 5.0


@contextmanager
def time_limit() -> Iterator[None]:
    """Raises TimeoutError. `re` stops for nothing but a signal, so this is for the main thread."""

    def expire(*_: object) -> None:
        raise TimeoutError(f"took more than {SECONDS:g} s")

    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
