"""What a maintainer would ask next: which lines it is, and what else changed."""

import shlex
from collections.abc import Mapping

from bisect_perf.explain.change import Change, read_change
from bisect_perf.explain.guilt import guilty_lines
from bisect_perf.investigation.context import Context
from bisect_perf.investigation.leads import Lead, Proven
from bisect_perf.result import Explanation


def explain(lead: Lead, context: Context, *, with_profile: bool) -> Explanation:
    explanation, change, sources = Explanation(), _change_of(lead), context.sources
    if change and (commits := lead.commits):
        explanation.files, explanation.pull_request = change.files, change.pull_request
        explanation.new_variables = change.new_variables
        if change.new_variables and lead.package == sources.package.name and not commits.submodule:
            before, after = lead.releases or commits.span
            sides = [before, after, shlex.join([after, *(f"{name}=VALUE" for name in change.new_variables)])]
            dropped = dict.fromkeys(
                ("--good", "--bad", "--check-latest", "--no-profile", "--skip", "--undo", "--thorough")
            )
            command_line = sources.settings.command_line
            explanation.compare_command = command_line.changed({"--side": sides, **dropped}, "compare")
    hot: Mapping[str, float] = {}
    if context.profiler and with_profile:
        difference = context.profiler.difference(lead, change)
        explanation.profile, explanation.profile_note = list(difference.rows), difference.note
        explanation.frames, hot = list(difference.frames), difference.hot
        installed = {path.rpartition("/site-packages/")[2] for path in difference.opened}
        explanation.read_files = [
            path
            for path in explanation.files
            if not path.endswith(".py") and not installed.isdisjoint(_tails(path))
        ]
    explanation.lines = _lines(change, explanation, hot, "", context)
    return explanation


def isolate_lines(proven: Proven, context: Context) -> None:
    """Once an undo has shown which hunks matter."""
    if proven.explanation and proven.remedy and proven.remedy.patch:
        proven.explanation.lines = _lines(
            _change_of(proven.lead), proven.explanation, {}, proven.remedy.patch, context
        )


def _change_of(lead: Lead) -> Change | None:
    if not (commits := lead.commits):
        return None
    return read_change(commits.repository.git, *commits.span, commits.repository.address, tip="HEAD")


def _lines(
    change: Change | None, explanation: Explanation, hot: Mapping[str, float], undo: str, context: Context
) -> str:
    hunks = change.hunks if change else ()
    return guilty_lines(hunks, explanation.profile, hot, explanation.read_files, context.own_words, undo)


def _tails(path: str) -> list[str]:
    """What a file of the repository may be installed as."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
