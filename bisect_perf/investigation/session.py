"""Everything that one investigation works with, opened and closed together."""

import math
import os
import resource
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from bisect_perf.build_table import read_build_table, read_patch
from bisect_perf.cache.store import Cache, digest
from bisect_perf.cache.upkeep import enforce_cap
from bisect_perf.cluster.rounds import open_cluster
from bisect_perf.environments.factory import Environments
from bisect_perf.environments.frozen import Frozen, is_frozen, read_frozen
from bisect_perf.environments.resolver import Resolver
from bisect_perf.environments.sources import Sources, recipe_of
from bisect_perf.environments.uv import Uv
from bisect_perf.environments.uv_settings import read_uv_settings
from bisect_perf.environments.venvs import Venvs
from bisect_perf.errors import UserError
from bisect_perf.lab.journal import Journal, open_journal
from bisect_perf.lab.lab import INTERRUPTED, Lab
from bisect_perf.lab.trial import Trials
from bisect_perf.lab.workshop import Workshop
from bisect_perf.machine.description import machine_identity
from bisect_perf.machine.pacing import Pacer
from bisect_perf.observer import Observer
from bisect_perf.report.result import Advice, Culprit, Stage, Suspect
from bisect_perf.search.bench import OutOfBudget
from bisect_perf.search.engine import Search
from bisect_perf.search.verdicts import Judgement
from bisect_perf.settings import Settings
from bisect_perf.workload.pinned import PinnedWorkload
from bisect_perf.workload.runner import Runner

OPEN_FILES = 1024


@dataclass
class Casebook:
    """What has been established so far. An interrupted run reports it as it stands."""

    sides: list[str] = field(default_factory=list)
    seeking: Literal["slowdown", "fix"] = "slowdown"
    metric: str = "wall"
    ends: dict[str, Judgement] = field(default_factory=dict)
    judged: list[str] = field(default_factory=list)  # the metrics that runs were spent on
    stages: list[Stage] = field(default_factory=list)
    culprits: list[Culprit] = field(default_factory=list)
    offsets: list[Culprit] = field(default_factory=list)
    suspects: list[Suspect] = field(default_factory=list)
    gradual: bool = False
    narrowest: Culprit | None = None  # the release pair whose commits are being searched
    notes: list[str] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)

    @property
    def gap(self) -> float:
        return math.log(self.ends[self.metric].estimate.ratio)

    @property
    def regressed(self) -> bool:
        return self.metric in self.ends and self.ends[self.metric].verdict == "slower"

    def fast_and_slow(self, older: str, newer: str) -> tuple[str, str]:
        return (older, newer) if self.seeking == "slowdown" else (newer, older)


@dataclass
class Session:
    settings: Settings
    observer: Observer
    cache: Cache
    workload: PinnedWorkload
    frozen: dict[str, Frozen]  # the ends that are whole environments, by what the user typed
    sources: Sources
    environments: Environments
    trials: Trials
    pacer: Pacer
    journal: Journal
    lab: Lab
    search: Search
    book: Casebook = field(default_factory=Casebook)

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """A limit or Ctrl-C ends the work inside, and what is known so far is still reported."""
        try:
            yield
        except OutOfBudget:
            pass
        except KeyboardInterrupt:
            self.lab.stopped = INTERRUPTED

    def note(self, text: str) -> None:
        """For the screen and for the report."""
        if text not in self.book.notes:
            self.book.notes.append(text)
            self.observer.note(text)

    def advise(self, text: str, changes: Mapping[str, str | list[str] | None] | None = None) -> None:
        command = self.settings.command_line.changed(changes) if changes else ""
        if (advice := Advice(text=text, command=command)) not in self.book.advice:
            self.book.advice.append(advice)

    def holds(self, fast: str, slow: str, gap: float) -> Judgement:
        """Whether the pair holds a third of `gap`: far cheaper to settle than the minimum effect."""
        effect = max(self.settings.min_effect, math.expm1(abs(gap) / 3))
        search = Search(self.lab, effect, self.journal.seed + len(self.lab.samples))
        return search.judge_ends(fast, slow, [self.book.metric])[self.book.metric]


@contextmanager
def open_session(settings: Settings, observer: Observer, revisions: Sequence[str]) -> Iterator[Session]:
    _allow_many_open_files()
    with ExitStack() as stack:
        cache = stack.enter_context(closing(Cache()))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="perf-bisect-"))).resolve()
        workload = PinnedWorkload(settings.script, settings.arguments, scratch / "workload")
        frozen = {text: read_frozen(Path(text)) for text in revisions if is_frozen(text)}
        environments = _environments(settings, observer, cache, scratch, workload, frozen)
        journal = stack.enter_context(open_journal(cache, _journal_key(settings, workload, environments)))
        if journal.earlier_runs:
            observer.note(f"Resuming an unfinished run, with its {journal.earlier_runs} samples.")
        pacer = stack.enter_context(
            Pacer.for_this_machine(
                delay=settings.delay,
                sensor_command=settings.sensor,
                max_temp=settings.max_temp,
                workload_env={**os.environ, **settings.variables},
                on_wait=observer.waiting,
            )
        )
        runner = stack.enter_context(closing(Runner(scratch)))
        trials = Trials(workload, settings, runner, scratch, cache.root / "checkouts")
        sources, cluster = environments.sources, None
        if settings.cluster:
            cluster = stack.enter_context(open_cluster(settings.cluster, sources, scratch))
        workshop = Workshop(environments, cache, journal, observer, cluster)
        lab = Lab(settings, workshop, trials, pacer, journal, observer)
        search = Search(lab, settings.min_effect, journal.seed)
        session = Session(
            settings,
            observer,
            cache,
            workload,
            frozen,
            sources,
            environments,
            trials,
            pacer,
            journal,
            lab,
            search,
        )
        try:
            yield session
        except UserError:
            # What failed at an end may be mended outside the script, and must then be tried anew.
            sides = [lab.subjects[side] for side in session.book.sides]
            if any(side.fault for side in sides) or not (sides or journal.earlier_runs > len(lab.samples)):
                journal.discard()
            raise
        if not lab.stopped:
            journal.discard()
    enforce_cap(cache)  # now that nothing of this run is in use


def _allow_many_open_files() -> None:
    """Each cache entry in use holds one, and macOS starts at 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(OPEN_FILES, hard) if hard > 0 else OPEN_FILES, hard))


def _environments(
    settings: Settings,
    observer: Observer,
    cache: Cache,
    scratch: Path,
    workload: PinnedWorkload,
    frozen: dict[str, Frozen],
) -> Environments:
    document = workload.block.document
    options = settings.build
    if not settings.build_is_complete:
        options = options.over(
            read_build_table(document, "the script", lambda name: read_patch(workload.origin / name))
        )
    uv_settings = read_uv_settings(
        (document.get("tool", {}).get("uv", {}), workload.origin),
        [(each.uv_table, each.path.parent) for each in frozen.values()],
    )
    # uv does not know that variables change what an sdist builds to, so each set has its own downloads.
    build_key = replace(recipe_of(options), patches=(), command="", wheel_url="", subdirectory="").key()
    uv = Uv(uv_settings.environment(scratch / "uv.toml", cache.entry("downloads", build_key)))
    sdist_uv = replace(uv, env={**uv.env, **options.variables})
    arguments = tuple(f"--config-setting={setting}" for setting in options.config_settings)
    return Environments(
        Sources(settings, options, cache, uv, uv_settings, observer),
        Resolver(sdist_uv, arguments, scratch),
        Venvs(cache, sdist_uv, uv_settings, arguments, build_key),
    )


def _journal_key(settings: Settings, workload: PinnedWorkload, environments: Environments) -> str:
    """Limits are left out, so that a run stopped by one can go on with a higher one."""
    question = replace(settings, max_time=None, max_runs=0, check_latest=False, cluster="", profile=True)
    inherited = {name: value for name, value in os.environ.items() if _may_change_speed(name)}
    return digest(
        {**vars(question), "command_line": None, "script": None},
        workload.files,
        environments.sources.options,
        environments.venvs.build_key,
        inherited,
        Path.cwd(),
        machine_identity(),
    )


def _may_change_speed(variable: str) -> bool:
    return variable.startswith(("PYTHON", "CUDA_", "LD_", "DYLD_", "MALLOC_")) or "THREADS" in variable
