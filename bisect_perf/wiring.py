"""Opens the parts of one investigation, hands them to its outline, and delivers the result."""

import re
import resource
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from bisect_perf.builds.table import read_build_table, read_patch
from bisect_perf.delivery.writing import Delivery
from bisect_perf.environments.factory import environments_for
from bisect_perf.environments.frozen import is_frozen, read_frozen
from bisect_perf.environments.rounds import open_cluster
from bisect_perf.environments.spec import Package
from bisect_perf.errors import UsageError, explaining
from bisect_perf.history.catalog import Catalog
from bisect_perf.investigation.bisection import bisect
from bisect_perf.investigation.comparison import compare
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.issue import with_its_files
from bisect_perf.investigation.ends.package import choose_package
from bisect_perf.investigation.ends.sides import Side, repository_among
from bisect_perf.investigation.ends.suite import with_its_suite
from bisect_perf.investigation.guess.profiling import LocalProfiler
from bisect_perf.investigation.notes import Notes
from bisect_perf.investigation.testing import LocalTester
from bisect_perf.investigation.verification import Claim, verify
from bisect_perf.machine.crowding import Crowding
from bisect_perf.machine.description import machine_identity
from bisect_perf.machine.pacing import Pacer
from bisect_perf.measure.executors.joint import JointRuns
from bisect_perf.measure.executors.whole import WholeRuns
from bisect_perf.measure.measurer import Measurer
from bisect_perf.measure.preparing import Preparer
from bisect_perf.measure.revisions import Revisions
from bisect_perf.measure.samples.journal import open_journal
from bisect_perf.measure.samples.limits import Limits
from bisect_perf.measure.samples.migration import adopt_journals, earlier_key
from bisect_perf.measure.samples.question import journal_key
from bisect_perf.observer import Observer
from bisect_perf.report.debug_log import DebugLog
from bisect_perf.report.disclosure import issue_disclosure
from bisect_perf.report.files import (
    check_destination,
    destinations,
)
from bisect_perf.result import Result
from bisect_perf.sandbox.opening import open_sandbox
from bisect_perf.sandbox.view import View
from bisect_perf.search.engine import Search
from bisect_perf.settings import Settings
from bisect_perf.system.cache import Cache
from bisect_perf.system.preloading import preloading
from bisect_perf.system.upkeep import enforce_cap
from bisect_perf.system.uv_settings import read_uv_settings
from bisect_perf.workload.command import CommandWorkload
from bisect_perf.workload.pasted import is_an_issue, read_paste
from bisect_perf.workload.pasted.files import project_in
from bisect_perf.workload.protocol import Workload
from bisect_perf.workload.script import ScriptWorkload
from bisect_perf.workload.source import read_source
from bisect_perf.workload.suites.asv import AsvWorkload
from bisect_perf.workload.suites.pyperf import PyperfWorkload, uses_pyperf
from bisect_perf.workload.suites.pytest import PytestWorkload, has_benchmarks

OPEN_FILES = 1024


@explaining()
def investigate(given: Settings, observer: Observer, claim: Claim | None = None) -> Result:
    """Verifies the claim if there is one, compares the sides if there are any, and else bisects."""
    check_destination(given.output, given.json, has_patches=given.undo)
    sides = [Side.parse(text) for text in given.sides]
    if given.test and not (given.undo or any(side.patches for side in sides)):
        raise UsageError("--test is for patched code.", "Add --undo, or give a side as REV+FILE.patch.")
    ends = [text for text in (given.good, given.bad) if text]
    with ExitStack() as stack:
        keep = stack.enter_context
        keep(_many_open_files())
        cache, limits = keep(closing(Cache())), Limits(given.max_time, given.max_runs)
        notes = Notes(observer, given.command_line)
        given = _with_an_issues_files(given, cache, observer)
        with Catalog(cache, read_uv_settings(({}, given.directory), []), observer) as catalog:
            given = with_its_suite(given, catalog, notes)
        sandbox = keep(open_sandbox(given, cache, destinations(given.output, given.json), notes.add))
        scratch = sandbox.scratch
        workload = _workload(given, sandbox.view, observer)
        needs, settings = workload.needs, _completed(given, workload, repository_among(sides))
        debug_log = keep(DebugLog(settings, cache.root, workload.stored().files.values()))
        observer.hiding(debug_log.scrubbed)
        texts = [*ends, *(side.revision for side in sides)]
        frozen = {text: read_frozen(Path(text)) for text in texts if is_frozen(text)}
        tables = [(each.uv_table, each.path.parent) for each in frozen.values()]
        catalog = keep(
            Catalog(cache, read_uv_settings((needs.block.uv_table, needs.folder), tables), observer)
        )
        own = list(dict.fromkeys(side.revision for side in sides if side.is_of_the_package))
        package = (
            choose_package(own if sides else ends, settings, needs, catalog, observer)
            if own or not (sides or claim)
            else Package("")
        )
        wait_for_quiet = keep(preloading())  # from here on, this thread mostly waits for installers
        environments = environments_for(package, frozen, settings, catalog, scratch)
        sources, files = environments.sources, workload.stored().files

        where = (environments.venvs.build_key, machine_identity())
        key = journal_key(settings, files, *where)
        adopt_journals(cache, earlier_key(given, settings.build, files, *where), key)
        journal = keep(open_journal(cache, key, sandbox.inputs.digest))
        if journal.changed_input:
            observer.note(f"An unfinished run is not resumed, since {journal.changed_input} has changed.")
        if journal.earlier_runs:
            observer.note(f"Resuming an unfinished run, with its {journal.earlier_runs} samples.")
        pacer = keep(Pacer.for_this_machine(settings, observer.waiting))
        executor = WholeRuns(
            workload,
            settings,
            sandbox,
            pacer,
            cache,
            observer,
            limits.elapsed,
            wait_for_quiet,
            Crowding(observer.note),
        )
        cluster = keep(open_cluster(settings.cluster, sources, scratch)) if settings.cluster else None
        preparer = Preparer(environments, cache, journal, observer, cluster)
        revisions = Revisions(preparer, limits, observer, pacer.after_build)
        measurer = Measurer(revisions, JointRuns(executor), journal, limits, observer, settings.timeout)
        profiler = LocalProfiler(executor, measurer) if settings.profile else None
        context = Context(needs, sources, measurer, Search(measurer, journal.seed), notes, profiler)
        tester = LocalTester(sandbox, sources, revisions, limits, observer) if settings.test else None
        words = re.findall(r"\w+", " ".join([*files.values(), *settings.arguments]))
        context = replace(context, tester=tester, own_words=frozenset(words))
        delivery = Delivery(context, executor, debug_log)
        context = replace(context, publish=delivery.so_far)

        if claim:
            answer = verify(claim, context)
        elif sides:
            answer = compare(sides, context)
        else:
            answer = bisect(context)

        error = limits.stop.error if limits.stop else None
        if isinstance(error, Exception) and not answer.sides:
            # What failed at an end may be mended outside the script, and must then be tried anew.
            if journal.earlier_runs <= len(measurer.book.samples):
                journal.discard()
            raise error
        if limits.stop:
            higher = "" if error else ", with higher limits if you like"
            notes.advise(f"Run the same command to go on from here{higher}.")
        result = delivery.final(answer, error)
        if not limits.stop:
            journal.discard()
    enforce_cap(cache)  # now that nothing of this run is in use
    return result


def _with_an_issues_files(given: Settings, cache: Cache, observer: Observer) -> Settings:
    text = read_source(given.script) if given.script else ""
    if not (given.script and is_an_issue(text, given.script) and (project := project_in(text))):
        return given
    shown = issue_disclosure(project.files, list(map(str, project.requirements)), ())
    observer.require_consent(shown, given=given.yes)
    return with_its_files(given, project, cache)


def _workload(settings: Settings, view: View, observer: Observer) -> Workload:
    if settings.asv:
        return AsvWorkload(settings.asv, view)
    may_be_a_suite = not settings.metric_pattern
    if may_be_a_suite and not settings.script and has_benchmarks(settings.arguments, settings.directory):
        return PytestWorkload(settings.arguments, view)
    plain = (
        _script(settings, view, observer) if settings.script else CommandWorkload(settings.arguments, view)
    )
    return PyperfWorkload(plain, view) if may_be_a_suite and uses_pyperf(plain) else plain


def _script(settings: Settings, view: View, observer: Observer) -> Workload:
    assert settings.script
    paste = read_paste(read_source(settings.script), settings.script)
    workload = ScriptWorkload(settings.script, paste, settings.arguments, view)
    if paste.is_a_strangers:
        shown = issue_disclosure(
            {"from the issue": paste.own_code}, list(map(str, paste.requirements)), paste.versions
        )
        observer.require_consent(shown, given=settings.yes)
    if paste.added_imports:
        observer.note(f"Added what the code leaves out: {'; '.join(paste.added_imports)}.")
    return workload


def _completed(given: Settings, workload: Workload, repository: str) -> Settings:
    """With what the script's table says, and the repository that a side offers."""
    needs, build = workload.needs, given.build
    if not given.build_is_complete:
        table = read_build_table(
            needs.block.document, "the script", lambda name: read_patch(needs.folder / name)
        )
        build = build.over(table)
    return replace(given, build=build, repository=given.repository or repository)


@contextmanager
def _many_open_files() -> Iterator[None]:
    """Each cache entry in use holds one, and macOS starts at 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(OPEN_FILES, hard) if hard > 0 else OPEN_FILES, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
