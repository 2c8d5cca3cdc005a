"""The outline of `verify`: repeat a result's deciding comparison, from that file alone."""

import math
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from bisect_perf.builds.recipe import Commit
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Pin, Published, Spec, Surroundings, Undone
from bisect_perf.errors import UserError
from bisect_perf.investigation.comparison import Lineup, compared
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.failures import failure_at
from bisect_perf.investigation.ends.package import parse_package
from bisect_perf.investigation.ends.running import running
from bisect_perf.investigation.ends.sides import patched
from bisect_perf.investigation.gap import side_by_side
from bisect_perf.result import LOCAL_BUILD, REDACTED, Answer, Result, Revision
from bisect_perf.search.sampler import Untestable
from bisect_perf.settings import BuildOptions, Settings
from bisect_perf.system.known_packages import known_provider
from bisect_perf.system.pythons import find_python


@dataclass(frozen=True)
class Claim:
    """That `slow` costs `ratio` times as much as `fast`."""

    fast: Revision
    slow: Revision
    metric: str
    ratio: float
    lacking: tuple[str, ...] = ()  # without which the workload is not the reporter's


def claim_of(result: Result) -> Claim:
    differences = [each for each in result.comparisons if each.verdict in ("slower", "faster")]
    ends = [each for each in result.ends if each.metric == result.metric.name and each.verdict == "slower"]
    metric = result.metric.name
    try:
        if result.culprits:
            pair, ratio = (result.culprits[0].before, result.culprits[0].after), result.culprits[0].ratio
        elif differences:
            largest = max(differences, key=lambda each: abs(math.log(each.ratio)))
            pair, ratio, metric = (result.sides[0], result.sides[largest.side]), largest.ratio, largest.metric
        elif ends:
            pair, ratio = (result.sides[0], result.sides[1]), ends[0].ratio
        else:
            raise UserError(
                "This result shows no difference, so there is nothing to verify.", "Run its command instead."
            )
        revisions = {revision.id: revision for revision in result.revisions}
        fast, slow = (revisions[id] for id in (pair if math.log(ratio) > 0 else pair[::-1]))
    except (LookupError, ValueError) as error:
        raise UserError(
            "This result lacks the revisions that it speaks of.", "Ask for the unedited file."
        ) from error
    return Claim(fast, slow, metric, max(ratio, 1 / ratio))


def lacking_for(result: Result, claim: Claim, given: Settings) -> tuple[str, ...]:
    workload = result.workload
    variables = {**workload.variables, **claim.fast.variables, **claim.slow.variables}
    unset = [name for name, value in variables.items() if REDACTED in value]
    texts = {**workload.files, "the arguments": " ".join(workload.arguments)}
    changed = [name for name, text in texts.items() if REDACTED in text] or ["the script"] * workload.redacted
    return (
        *(f"the value that was taken out of {name}" for name in changed),
        *(f"--env {name}=..." for name in unset if name not in {**os.environ, **given.variables}),
        *(f"the reporter's {name}" for name in workload.data_files if not (given.directory / name).exists()),
        *(["the reporter's standard input"] if workload.reads_input and not given.has_input else []),
    )


def lay_out(result: Result, given: Settings, folder: Path) -> None:
    """The stored files, and links to the data files that the user has."""
    for name, text in result.workload.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
        if text.startswith("#!"):
            (folder / name).chmod(0o700)
    for name in result.workload.data_files:
        place, own = folder / name, given.directory / name
        if (
            place.resolve().is_relative_to(folder.resolve())
            and own.exists()
            and place.parent.is_dir()
            and not place.exists()
        ):
            place.symlink_to(own)


def settings_for(result: Result, claim: Claim, given: Settings, folder: Path) -> Settings:
    """The stored settings, for the workload's files in `folder`. The user's own options win."""
    workload, build = result.workload, result.build
    if workload.asv and not workload.asv.folder:
        raise UserError("This result does not say where its benchmarks are.", "Ask for the unedited file.")
    if workload.script and workload.script not in workload.files:
        raise UserError(
            "This result does not hold its script.", "Ask for the script, and use `perf-bisect compare`."
        )
    source = claim.slow.source or claim.fast.source
    origin = source or claim.slow.undo or claim.fast.undo
    address = origin.repository if origin else ""
    if address.startswith(("/", "~")) and not os.path.isdir(os.path.expanduser(address)):
        address = ""  # the reporter's own clone; the package's metadata may name another
    stored = BuildOptions(
        variables=_unredacted(build.variables),
        config_settings=tuple(build.config_settings),
        patches=tuple(build.patches),
        command=build.command,
        wheel_url=build.wheel_url,
        subdirectory=source.subdirectory if source else "",
    )
    return replace(
        given,
        script=folder / workload.script if workload.script else None,
        arguments=tuple(workload.arguments),
        asv=workload.asv and workload.asv.model_copy(update={"patterns": [f"^{re.escape(claim.metric)}$"]}),
        # A command finds its files in the working directory.
        directory=folder if workload.files and not workload.script else given.directory,
        repository=given.repository or address,
        variables={**_unredacted(workload.variables), **given.variables},
        build=given.build.over(stored),
        build_is_complete=True,
        metric_pattern=workload.metric_pattern,
        run_for=workload.run_for,
        min_effect=max(result.min_effect, 0.001),
    )


def verify(claim: Claim, context: Context) -> Answer:
    lineup = None
    with context.measurer.limits.until_stopped():
        context.observer.stage(f"Setting up {claim.fast.label} and {claim.slow.label}")
        try:
            specs = [_spec(each, context.sources) for each in (claim.fast, claim.slow)]
            fast, slow = context.revisions.trusted(_running_here(specs, context))
            context.observer.stage("Comparing them")
            sides = side_by_side(fast, slow, {claim.metric: claim.ratio}, context)
            lineup = Lineup([fast, slow], [claim.metric], sides)
            sides.settle()
        except Untestable as error:
            lineup, failure = None, failure_at(error.revision, "from the result", context)
            failure.hint = f"It needs {_listed(claim)}." if claim.lacking else failure.hint
            raise failure from error
    judgements = lineup.judgements[0] if lineup else {}
    if claim.lacking and judgements and judgements[claim.metric].verdict != "slower":
        context.notes.add(
            f"This is not the reported workload, so it settles nothing. It needs {_listed(claim)}."
        )
        judgements = {claim.metric: replace(judgements[claim.metric], verdict="unclear")}
    return compared(lineup, [judgements], context)


def _listed(claim: Claim) -> str:
    return ", and ".join(claim.lacking)


def _running_here(specs: list[Spec], context: Context) -> list[Spec]:
    """With the stored pins, or else the same two revisions with whatever this platform has."""
    try:
        return running(specs, context, share_pins=False)
    except Untestable as error:
        if context.revisions.installed(context.revisions.specs[error.revision]) or not all(
            spec.package for spec in specs
        ):
            raise
    wanted = {
        canonicalize_name((known_provider(name) or Pin(name)).name)
        for name in [*context.needs.imports, *context.needs.programs]
    }
    wanted |= {canonicalize_name(each.name) for each in context.needs.block.dependencies}

    def loosened(spec: Spec) -> Spec:
        names = tuple(
            str(pin) if pin.url else pin.name for pin in spec.surroundings.pins if pin.name in wanted
        )
        return spec.within(replace(spec.surroundings, mode="resolve", requirements=names))

    specs = running(list(map(loosened, specs)), context)
    context.notes.add(
        "Not all stored versions can be installed here, so the other packages were resolved anew."
    )
    return specs


def _spec(revision: Revision, sources: Sources) -> Spec:
    """Exactly the stored versions."""
    package = parse_package(revision.package) if revision.package else None
    pins = []
    for name, text in revision.pins.items():
        if package and name == package.name:
            continue
        if text.endswith(LOCAL_BUILD):
            raise UserError(
                f"{name} was built from files on the reporter's machine.",
                "Use `perf-bisect compare` with your own copy.",
            )
        pins.append(Pin(name, url=text.removeprefix("@ ")) if text.startswith("@ ") else Pin(name, text))
    wanted = sources.settings.python or ".".join(re.findall(r"\d+", revision.python)[:2]) or "3"
    python = find_python(sources.uv, wanted)
    surroundings = Surroundings(
        python,
        pins=tuple(pins),
        mode="exact",
        variables=tuple(_unredacted(revision.variables).items()),
        fresh=revision.fresh,
    )
    if package is None:
        return Spec(surroundings, name=revision.label)
    if source := revision.source:
        if source.uncommitted_changes:
            raise UserError(
                f"{revision.label} was a working tree on the reporter's machine.",
                "Use `perf-bisect compare` with your own.",
            )
        commit = _resolved(source.commit, package.name, sources)
        built = Commit(commit, source.submodule_at, clean=True)
        if source.patch:
            built = patched(sources.repository(package.name), commit, {revision.label: source.patch})
        return Spec(surroundings, package, built, revision.label)
    own, undo = revision.pins.get(package.name, ""), revision.undo
    origin = Published(constraint=f" {own}") if own.startswith("@ ") else Published(revision.version)
    return Spec(
        replace(surroundings, mode="hold") if origin.constraint else surroundings,
        package,
        origin
        if not undo
        else Undone(origin, *(_resolved(each, package.name, sources) for each in (undo.older, undo.newer))),
        revision.label,
    )


def _resolved(commit: str, package: str, sources: Sources) -> str:
    if full := sources.repository(package).resolve(commit):
        return full
    raise UserError(f"The repository lacks the commit {commit}.", "Pass --repo with a clone that has it.")


def _unredacted(variables: dict[str, str]) -> dict[str, str]:
    """A secret's place is taken by the user's own variable of that name, if they have one."""
    return {name: value for name, value in variables.items() if REDACTED not in value}
