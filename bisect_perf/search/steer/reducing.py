"""Reducing a set of changes to the fewest that still have an effect, by delta debugging."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")


def fewest(items: Sequence[T], suffices: Callable[[Sequence[T]], bool], most_tries: int) -> Sequence[T]:
    """All of them suffice. Unless the tries run out, none of those that come back can be left out."""
    kept, parts = tuple(range(len(items))), 2
    failed: set[tuple[int, ...]] = set()
    tries = 0
    while len(kept) > 1:
        bounds = [len(kept) * part // parts for part in range(parts + 1)]
        spans = list(pairwise(bounds))
        alone = [(kept[start:stop], 2) for start, stop in spans]
        without = [(kept[:start] + kept[stop:], parts - 1) for start, stop in spans]
        for subset, next_parts in [*alone, *without]:
            if subset in failed or tries == most_tries:
                continue
            tries += 1
            if suffices([items[at] for at in subset]):
                kept, parts = subset, min(max(next_parts, 2), len(subset))
                break
            failed.add(subset)
        else:
            if parts == len(kept):
                break
            parts = min(2 * parts, len(kept))
    return [items[at] for at in kept]
