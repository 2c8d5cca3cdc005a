"""scipy takes a second to load, which the first builds can hide."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager


@contextmanager
def preloading() -> Iterator[Callable[[], object]]:
    """Gives a function that waits for the loading, to be called before any timed run."""
    had_variable = "KMP_DUPLICATE_LIB_OK" in os.environ
    from threadpoolctl import threadpool_limits

    if not had_variable:  # importing that sets it
        os.environ.pop("KMP_DUPLICATE_LIB_OK", None)

    def load() -> None:
        # Or else the main thread would wait 5 ms for its turn after each call to the system.
        usual = sys.getswitchinterval()
        sys.setswitchinterval(usual / 50)
        try:
            import scipy.stats  # noqa: F401
        finally:
            sys.setswitchinterval(usual)

        # BLAS threads spin for a while after their work, which would be during the next run.
        limits.enter_context(threadpool_limits(1, user_api="blas"))

    with ExitStack() as limits, ThreadPoolExecutor(1) as pool:
        yield pool.submit(load).result
