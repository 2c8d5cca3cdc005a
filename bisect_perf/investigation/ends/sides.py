"""The sides of a comparison."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bisect_perf.builds.recipe import Commit
from bisect_perf.builds.table import read_patch
from bisect_perf.environments.frozen import is_frozen
from bisect_perf.environments.sources import Sources
from bisect_perf.environments.spec import Package, Published, Spec, WorkingTree
from bisect_perf.errors import UsageError, UserError
from bisect_perf.history.patching import patch_between, with_patch
from bisect_perf.history.releases import as_version, find_release
from bisect_perf.history.repository import Repository
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.ends.attempts import first_that_runs
from bisect_perf.investigation.ends.frozen import frozen_spec
from bisect_perf.investigation.ends.revisions import Named, identify
from bisect_perf.investigation.ends.running import base_spec
from bisect_perf.system.addresses import pinned_url
from bisect_perf.system.process import CommandFailed
from bisect_perf.system.pythons import Python, find_python

VARIABLE = re.compile(r"[A-Za-z_]\w*=(?!=)")


@dataclass(frozen=True)
class Side:
    text: str
    revision: str
    variables: tuple[tuple[str, str], ...]
    patches: tuple[str, ...] = ()  # their files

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
        revision, patches = _without_patches(" ".join(words[:split]))
        side = cls(text, revision, tuple(sorted(variables.items())), patches)
        if patches and (side.is_tree or not side.is_of_the_package):
            hint = "Name a commit, a branch or a release before the +. In a working tree, apply it yourself."
            raise UsageError(f"{patches[0]} cannot be applied to {revision}.", hint)
        return side

    @property
    def requirement(self) -> Requirement | None:
        """A bare word is a branch or a tag."""
        if self.revision.startswith("git+") or os.path.exists(self.revision):
            return None
        try:
            requirement = Requirement(self.revision)
        except InvalidRequirement:
            return None
        is_more_than_a_name = requirement.specifier or requirement.extras or "://" in (requirement.url or "")
        return requirement if is_more_than_a_name else None

    @property
    def is_tree(self) -> bool:
        spelt_as_path = self.revision.startswith((".", "/", "~"))
        is_project = any(Path(self.revision, name).exists() for name in ("pyproject.toml", "setup.py"))
        return spelt_as_path or is_project

    @property
    def is_of_the_package(self) -> bool:
        return not self.requirement and not is_frozen(self.revision)


def _without_patches(text: str) -> tuple[str, tuple[str, ...]]:
    """A + may also belong to a version, an address or a file's name."""
    cuts = [match.start() for match in re.finditer(r"(?<=.)\+", text)] if not os.path.exists(text) else []
    files = [at for at in cuts if os.path.isfile(os.path.expanduser(text[at + 1 :]))]
    if not (files := files or cuts[-1:] * text.lower().endswith((".patch", ".diff"))):
        return text, ()
    revision, earlier = _without_patches(text[: files[0]])
    return revision, (*earlier, text[files[0] + 1 :])


def patched(repository: Repository, commit: str, patches: Mapping[str, str]) -> Commit:
    """`patches` has the text of each, by its name. Unlike --patch, none is ever left out."""
    made = commit
    for name, text in patches.items():
        try:
            made = with_patch(repository.git, made, text)
        except CommandFailed as error:
            hint = "Make it with `git diff` against that revision, from the top of the repository."
            raise UserError(f"{name} does not apply to {commit[:8]}.", hint, error.details) from error
    return Commit(made, clean=True, patched=(commit, patch_between(repository.git, commit, made)))


def repository_among(sides: Sequence[Side]) -> str:
    """Without --repo, branches and commits are looked for where a side's working tree is."""
    trees = [side.revision for side in sides if side.is_of_the_package and side.is_tree]
    for tree in trees:
        if not Path(tree).expanduser().is_dir():
            raise UsageError(f"There is no folder {tree}.", "A side that is a path names a working tree.")
    in_git = trees and any((folder / ".git").exists() for folder in Path(trees[0], "x").resolve().parents)
    return trees[0] if in_git else ""


def running_sides(sides: Sequence[Side], context: Context) -> list[Spec]:
    own = [side for side in sides if side.is_of_the_package]
    named = {
        side: identify(side.revision, "--side", context.sources, context.notes)
        for side in own
        if not side.is_tree
    }
    if any(side.patches for side in own):  # so that only the patch differs
        named |= {side: _from_source(end, context.sources) for side, end in named.items() if end.release}
    if any(end.release for end in named.values()) and any(side.is_tree or named[side].commit for side in own):
        context.notes.add(
            "Published releases are compared with source builds, so packaging may account for a difference."
        )

    def specs_on(python: Python) -> list[Spec]:
        return list(_specs(sides, named, python, context))

    ends = [end for side in sides if (end := named.get(side) or _pinned(side, context.sources))]
    return first_that_runs(specs_on, ends, context)[0]


def _from_source(end: Named, sources: Sources) -> Named:
    assert end.version
    if not (commit := sources.repository(end.package.name).tagged(end.package.name, end.version)):
        raise UserError(
            f"A side with a patch is built from source, and there is no tag for {end.text}.",
            "Name its commit.",
        )
    return replace(end, release=None, commit=commit)


def _pinned(side: Side, sources: Sources) -> Named | None:
    """A side such as `numpy==1.26.4`."""
    wanted = side.requirement
    if not wanted or not (version := as_version(str(wanted.specifier).removeprefix("=="))):
        return None
    package = Package(canonicalize_name(wanted.name), tuple(sorted(wanted.extras)))
    release = find_release(sources.catalog.releases(package.name), version)
    return Named(package, side.revision, "--side", version, release) if release else None


def _specs(
    sides: Sequence[Side],
    named: Mapping[Side, Named],
    python: Python,
    context: Context,
) -> Iterator[Spec]:
    settings, package = context.settings, context.sources.package
    for number, side in enumerate(sides):
        label = side.text
        if listed := context.sources.frozen.get(side.revision):
            its_python = python
            if listed.python and not settings.python:
                its_python = find_python(context.sources.uv, listed.python)
            spec = frozen_spec(listed, label, its_python, context)
        elif wanted := side.requirement:
            constraint = f" @ {pinned_url(wanted.url)}" if wanted.url else str(wanted.specifier) or ">=0"
            its_package = Package(canonicalize_name(wanted.name), tuple(sorted(wanted.extras)))
            spec = base_spec(its_package, python, context.needs, settings).at(
                Published(constraint=constraint)
            )
        elif end := named.get(side):
            # No later stage would catch a stale build, so commits are built clean.
            origin = end.origin if end.release else Commit(end.commit, clean=True)
            if side.patches:
                texts = {name: read_patch(Path(name).expanduser()) for name in side.patches}
                origin = patched(context.sources.repository(package.name), end.commit, texts)
            spec = base_spec(package, python, context.needs, settings).at(origin)
            label = side.text.replace(side.revision, end.label, 1)
        else:
            tree = WorkingTree(Path(side.revision).expanduser().resolve())
            spec = base_spec(package, python, context.needs, settings).at(tree)
        surroundings = replace(spec.surroundings, variables=side.variables)
        label = settings.labels[number] if settings.labels else label
        yield replace(spec, surroundings=surroundings, name=label, copy=number)
