"""All of a machine's sensors, read so that none can stop or slow the measurements."""

import math
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from bisect_perf.machine.bounded import CallThread, attempt
from bisect_perf.machine.clock import Clock
from bisect_perf.machine.sensors.command import TIMEOUT, command_sensor
from bisect_perf.machine.sensors.linux import linux_sensors
from bisect_perf.machine.sensors.macos import macos_sensors
from bisect_perf.machine.sensors.nvidia import nvidia_sensors
from bisect_perf.machine.sensors.reading import NoReading, Sensor, SensorReading, When

Readings = dict[str, SensorReading]  # by sensor name; a sensor without an answer is left out

PATIENCE = TIMEOUT + 2  # a command's own timeout comes first, and kills it
REST_FACTOR = 50  # a slow or failing sensor gets a fiftieth of the time
SAMPLE_EVERY = 0.25


def find_sensors(
    command: str | None, env: Mapping[str, str], cleanup: ExitStack, *, all_gpus: bool = False
) -> list[Sensor]:
    """Unless `all_gpus`, only those that runs use are read."""
    native = (lambda: macos_sensors(cleanup)) if sys.platform == "darwin" else linux_sensors
    return [
        *([command_sensor(command)] if command else []),
        *(attempt(native, PATIENCE) or []),
        *(attempt(lambda: nvidia_sensors(env, cleanup, all_gpus=all_gpus), 3 * PATIENCE) or []),
    ]


class Panel:
    def __init__(self, sensors: Sequence[Sensor], clock: Clock, patience: float = PATIENCE) -> None:
        self.sensors = list(sensors)
        self.working: set[str] = set()  # those that have answered at least once
        self.problems: dict[str, str] = {}  # each one's latest
        self._clock = clock
        self._patience = patience
        self._worker = CallThread()
        self._due = {sensor.name: -math.inf for sensor in sensors}
        self._failures = dict.fromkeys(self._due, 0)

    def close(self) -> None:
        self._worker.close()

    def read(self, *, thorough: bool) -> Readings:
        """Between runs. Slow sensors take their turn only now and then, unless `thorough`."""
        return self._read(self.sensors, thorough)

    @contextmanager
    def watching(self) -> Iterator[list[Readings]]:
        """Around a run. The list fills with readings taken during it, and one after it."""
        seen: list[Readings] = []
        live = [sensor for sensor in self.sensors if sensor.when is When.THROUGHOUT]
        finished = threading.Event()

        def sample() -> None:
            while not finished.wait(SAMPLE_EVERY):
                seen.append(self._read(live))

        sampler = threading.Thread(target=sample, daemon=True)
        if live:
            sampler.start()
        try:
            yield seen
        finally:
            finished.set()
        if live:
            sampler.join()
        seen.append(self._read(live + [sensor for sensor in self.sensors if sensor.when is When.AROUND]))

    def _read(self, sensors: Sequence[Sensor], thorough: bool = False) -> Readings:
        readings = {}
        for sensor in sensors:
            wanted = thorough and not self._failures[sensor.name]
            if (wanted or self._clock.now() >= self._due[sensor.name]) and (reading := self._ask(sensor)):
                readings[sensor.name] = reading
        return readings

    def _ask(self, sensor: Sensor) -> SensorReading | None:
        name, started, reading = sensor.name, self._clock.now(), None
        try:
            reading = self._worker.submit(sensor.read).result(self._patience)
        except TimeoutError:
            self._worker.close()
            self._worker = CallThread()
            self.problems[name] = "stopped answering"
            self._failures[name] += 1
            self._due[name] = math.inf
            return None
        except NoReading as error:
            self.problems[name] = str(error)
        except Exception as error:  # its text could hold a path, and problems are published
            self.problems[name] = f"could not be read ({type(error).__name__})"
        if reading:
            self.working.add(name)
        self._failures[name] = 0 if reading else self._failures[name] + 1
        rests = self._failures[name] > 1 or sensor.when is When.SPARINGLY
        now = self._clock.now()
        self._due[name] = now + rests * REST_FACTOR * (now - started)
        return reading
