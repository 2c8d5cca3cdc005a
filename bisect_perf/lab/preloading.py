"""scipy takes a second to load, which the first builds can hide."""

import threading


class Preloading:
    def __init__(self) -> None:
        self._thread = threading.Thread(target=_load, daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Before any timed run."""
        self._thread.join()


def _load() -> None:
    import scipy.stats  # noqa: F401
    from threadpoolctl import threadpool_limits

    # BLAS threads spin for a while after their work, which would be during the next run.
    threadpool_limits(1)
