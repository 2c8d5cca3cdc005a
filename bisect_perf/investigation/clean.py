"""Builds that may not be true to their commit, and their clean twins."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from bisect_perf.environments.spec import Spec
from bisect_perf.measure.measurer import Measurer


def in_doubt(specs: Iterable[Spec], measurer: Measurer) -> list[Spec]:
    """Those that may hold stale files, and those unlike the others: published, or made with newer tools."""
    wheels = {each.spec: each.wheel for each in map(measurer.installed, specs) if each and each.wheel}
    mixed = len({wheel.grade == "downloaded" for wheel in wheels.values()}) > 1
    doubtful = ("incremental", "downloaded") if mixed else ("incremental",)
    held = {each for wheel in wheels.values() for each in wheel.held}
    return [spec for spec, wheel in wheels.items() if wheel.grade in doubtful or {*wheel.held} < held]


def alike_builds(specs: Sequence[Spec], measurer: Measurer) -> list[Spec]:
    """With another build in place of each that was made before a later one needed older build tools."""
    wheels = [measurer.environment(spec).wheel if spec.commit else None for spec in specs]
    held = {each for wheel in wheels if wheel for each in wheel.held}
    return [
        replace(spec, copy=spec.copy + len(specs)) if wheel and {*wheel.held} < held else spec
        for spec, wheel in zip(specs, wheels, strict=True)
    ]


def clean_builds(pair: Sequence[Spec], measurer: Measurer) -> list[Spec]:
    """The pair, with a clean build in place of each that is in doubt."""
    clean = {
        spec: spec.at(replace(spec.commit, clean=True), spec.name)
        for spec in in_doubt(pair, measurer)
        if spec.commit
    }
    if clean:
        measurer.foresee(list(clean.values()))
    return [clean.get(spec, spec) for spec in pair]
