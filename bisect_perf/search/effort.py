"""How much more one search of a history may spend."""

import math

from bisect_perf.search.state import SearchState

FIRST_RUNS = 5000  # until a step is confirmed
FURTHER_RUNS = 600  # after each step, on stretches that look like holding another
FURTHER_SECONDS, FEWEST_FURTHER_RUNS = 300, 200  # fewer of those where runs are slow
DOUBT_RUNS = 32  # after each step, on stretches that look level: at least this, or an eighth of those so far
SPARE_RUNS = 48  # once the steps explain the gap, on clear ones beside them; or as many as the first took
SPARE_DOUBT_RUNS = 8  # the same, on stretches that are not clear


class Effort:
    def __init__(self, state: SearchState, candidates: int) -> None:
        self._state = state
        self._start = state.runs
        self._further_builds = 6 + 2 * math.log2(max(candidates, 1))
        self._run_limit = self._doubt_limit = state.runs + FIRST_RUNS
        self._build_limit = self._spare_limit = math.inf
        self._spare = 0
        if state.accounted:  # another stage has a culprit
            self.renew()
            self._doubt_limit, self._spare_limit = self._run_limit, math.inf

    def found_step(self) -> None:
        self._spare = self._spare or max(SPARE_RUNS, self._state.runs - self._start)

    def can_spare(self, *, is_clear: bool) -> bool:
        limit = self._spare_limit - (0 if is_clear else self._spare - SPARE_DOUBT_RUNS)
        return self._state.runs < limit and self.allows(mere_doubt=False)

    def renew(self) -> None:
        """A step was confirmed, so the answer is no longer at stake: only its completeness is."""
        runs = self._state.runs
        affordable = round(FURTHER_SECONDS / (self._state.sampler.run_seconds() + 1e-6))
        self._run_limit = runs + min(FURTHER_RUNS, max(FEWEST_FURTHER_RUNS, affordable))
        self._doubt_limit = runs + max(DOUBT_RUNS, (runs - self._start) // 8)
        self._spare_limit = runs + self._spare
        self._build_limit = self._state.builds + self._further_builds

    def runs_left(self, *, mere_doubt: bool) -> int:
        return min(self._run_limit, self._doubt_limit if mere_doubt else self._run_limit) - self._state.runs

    def allows(self, *, mere_doubt: bool) -> bool:
        return self.runs_left(mere_doubt=mere_doubt) > 0 and self._state.builds <= self._build_limit
