"""Time as cooldown sees it. Simulations replace this class."""

import time


class Clock:
    def now(self) -> float:
        """Seconds that stand still while the system is suspended."""
        return time.monotonic()

    def calendar(self) -> float:
        """Seconds that keep counting while the system is suspended."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def spin(self, seconds: float) -> None:
        end = self.now() + seconds
        while self.now() < end:
            pass
