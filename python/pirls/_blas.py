"""Keeping BLAS to one thread while the core factorises small matrices.

Its threads gain little at such sizes, and they spin after each call, taking cores from the passes.
"""

import functools
import os
import threading
from typing import Any

from threadpoolctl import ThreadpoolController

# BLAS starts no threads for fewer columns, and for more they pay their way.
COLUMNS = range(32, 1024)


@functools.cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _OneThread:
    """The limit is the whole process's, so the first call in sets it and the last out lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._calls = 0
        self._limit: Any = None

    def enter(self) -> None:
        with self._lock:
            if self._calls == 0:
                self._limit = _libraries().limit(limits=1)
            self._calls += 1

    def leave(self) -> None:
        with self._lock:
            self._calls -= 1
            if self._calls == 0:
                self._limit.restore_original_limits()

    def after_fork(self) -> None:
        self._lock = threading.Lock()


one_thread = _OneThread()
os.register_at_fork(after_in_child=one_thread.after_fork)
