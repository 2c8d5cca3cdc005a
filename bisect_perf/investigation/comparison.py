"""The outline of `compare`."""

import math
import os
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bisect_perf.environments.pythons import find_python
from bisect_perf.environments.spec import Commit, Origin, Package, Published, Spec, WorkingTree
from bisect_perf.errors import UsageError
from bisect_perf.history.addresses import pinned_url
from bisect_perf.investigation.choosing_metric import judged_metrics, watched_metrics
from bisect_perf.investigation.frozen_ends import frozen_spec
from bisect_perf.investigation.naming import choose_package
from bisect_perf.investigation.record import recorded
from bisect_perf.investigation.revisions import Named, identify, pythons_for
from bisect_perf.investigation.session import Session
from bisect_perf.investigation.setting_up import base_spec, failure_at, running
from bisect_perf.investigation.stages import effect_of
from bisect_perf.report.result import Comparison, Result
from bisect_perf.search.bench import Untestable
from bisect_perf.search.verdicts import Judgement
from bisect_perf.workload.metrics import output_difference

VARIABLE = re.compile(r"[A-Za-z_]\w*=(?!=)")


@dataclass(frozen=True)
class Side:
    text: str
    revision: str
    variables: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, text: str) -> "Side":
        try:
            words = [text] if os.path.exists(text) else shlex.split(text)
        except ValueError as error:
            raise UsageError(f"Cannot read --side {text!r}: {error}.") from error
        split = next((index for index, word in enumerate(words) if VARIABLE.match(word)), len(words))
        if not split or not all(map(VARIABLE.match, words[split:])):
            raise UsageError(
                f"Cannot read --side {text!r}.", 'Write a revision, then variables: --side "1.2 NAME=VALUE".'
            )
        variables = dict(word.split("=", 1) for word in words[split:])
        return cls(text, " ".join(words[:split]), tuple(sorted(variables.items())))

    @property
    def requirement(self) -> Requirement | None:
        """A bare word is a branch or a tag."""
        if self.revision.startswith("git+") or os.path.exists(self.revision):
            return None
        try:
            requirement = Requirement(self.revision)
        except InvalidRequirement:
            return None
        return (
            requirement
            if requirement.specifier or requirement.extras or "://" in (requirement.url or "")
            else None
        )

    @property
    def is_tree(self) -> bool:
        spelt_as_path = self.revision.startswith((".", "/", "~"))
        is_project = any(Path(self.revision, name).exists() for name in ("pyproject.toml", "setup.py"))
        return spelt_as_path or is_project


def compare(session: Session, sides: list[Side]) -> Result:
    book, lab = session.book, session.lab
    judgements: list[dict[str, Judgement]] = []
    with session.until_stopped():
        session.observer.stage(f"Setting up {len(sides)} sides")
        try:
            revisions = running(session, _specs(session, sides))
            lab.metrics = judged_metrics(session, revisions)
            book.sides, book.metric = revisions, lab.metrics[0]
            session.observer.stage(f"Comparing {len(sides)} sides")
            judgements = session.search.compare(revisions, lab.metrics, watched_metrics(session, lab.metrics))
        except Untestable as error:
            raise failure_at(session, error.revision, "--side") from error
    if lab.stopped:
        session.note(lab.stopped)
    outputs = [list(lab.subjects[revision].outputs) for revision in book.sides]
    differences = {side: output_difference(outputs[0], outputs[side]) for side in range(1, len(outputs))}
    shown = {
        *lab.metrics,
        *(name for by_metric in judgements for name in _worse_unseen(by_metric, lab.metrics)),
    }
    comparisons = [
        Comparison(
            side=side,
            metric=name,
            verdict=each.verdict,
            output_differs=bool(differences[side]),
            **effect_of(each.estimate),
        )
        for side, by_metric in enumerate(judgements, 1)
        for name, each in by_metric.items()
        if name in shown
    ]
    if telling := [each for each in comparisons if each.verdict in ("slower", "faster")]:
        book.metric = max(
            telling, key=lambda each: (each.verdict == "slower", abs(math.log(each.ratio)))
        ).metric
    unsettled = bool(lab.stopped) and (
        not comparisons
        or any(each.verdict == "unclear" and each.metric in lab.metrics for each in comparisons)
    )
    return recorded(session, "inconclusive" if unsettled else "compared").model_copy(
        update={
            "comparisons": comparisons,
            "output_differences": {side: text for side, text in differences.items() if text},
            "reason": lab.stopped if unsettled else "",
        }
    )


def _worse_unseen(judgements: dict[str, Judgement], judged: list[str]) -> list[str]:
    """Watched metrics are shown only where they tell what the printed ones do not."""
    worse = [name for name, judgement in judgements.items() if judgement.verdict == "slower"]
    return worse if set(worse).isdisjoint(judged) else []


def _specs(session: Session, sides: list[Side]) -> list[Spec]:
    plain = [side for side in sides if not side.requirement and side.revision not in session.frozen]
    for side in plain:
        if side.is_tree and not Path(side.revision).expanduser().is_dir():
            raise UsageError(
                f"There is no folder {side.revision}.", "A side that is a path names a working tree."
            )
    package = Package("")
    if plain:
        package = choose_package(session, list(dict.fromkeys(side.revision for side in plain)))
        session.sources.main_package = package.name
        if tree := next((side.revision for side in plain if side.is_tree), ""):
            session.sources.offer(tree)
    named = {
        side: identify(session, package.name, side.revision, "--side") for side in plain if not side.is_tree
    }
    python = next(pythons_for(session, package.name, list(named.values())))
    if any(end.release for end in named.values()) and any(
        side.is_tree or named[side].commit for side in plain
    ):
        session.note(
            "Published releases are compared with source builds, so packaging may account for a difference."
        )

    def spec_of(side: Side) -> Spec:
        if side.revision in session.frozen:
            own = "" if session.settings.python else session.frozen[side.revision].python
            return frozen_spec(
                session, side.revision, find_python(session.sources.uv, own) if own else python
            )
        if requirement := side.requirement:
            constraint = (
                f" @ {pinned_url(requirement.url)}"
                if requirement.url
                else str(requirement.specifier) or ">=0"
            )
            its_package = Package(canonicalize_name(requirement.name), tuple(requirement.extras))
            return base_spec(session, its_package, python).at(Published(constraint=constraint))
        origin: Origin = (
            WorkingTree(Path(side.revision).expanduser().resolve()) if side.is_tree else _exact(named[side])
        )
        return base_spec(session, package, python).at(origin)

    specs = []
    for number, side in enumerate(sides):
        spec = spec_of(side)
        label = side.text.replace(side.revision, named[side].label, 1) if side in named else side.text
        specs.append(
            replace(
                spec,
                surroundings=replace(spec.surroundings, variables=side.variables),
                name=label,
                copy=number,
            )
        )
    return specs


def _exact(named: Named) -> Origin:
    """No later stage would catch a stale build, so commits are built clean."""
    return named.origin if named.release else Commit(named.commit, clean=True)
