"""The Python interface. Each function loads its work late, so that a usage error is quick."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Unpack

from bisect_perf.errors import UsageError, explaining
from bisect_perf.observer import Observer
from bisect_perf.options import BisectOptions, CompareOptions, PathName, VerifyOptions, settings_from
from bisect_perf.settings import Settings

if TYPE_CHECKING:
    from bisect_perf.investigation.verification import Claim
    from bisect_perf.result import Result


def bisect(
    script: PathName = "--",
    *args: PathName,
    good: PathName = "",
    bad: PathName = "",
    stdin: IO[Any] | None = None,
    observer: Observer | None = None,
    **options: Unpack[BisectOptions],
) -> "Result":
    """Find what made `script` slower between two revisions. With `script` "--", `args` are a command.

    Keywords are the command's options, and each run gets what the open file `stdin` holds. Nothing is printed
    or written unless `verbose`, `output` or `json` asks for it. Raises UserError where it cannot go on; a
    limit gives an inconclusive result instead.
    """
    if not (good and bad) and any(str(word).startswith(("--good", "--bad")) for word in args):
        hint = "Options go before the script; what follows it is the script's own."
        raise UsageError("--good or --bad comes after the script.", hint)
    return _investigate(
        settings_from("", {"good": good, "bad": bad, **options}, [script, *args]), stdin, observer
    )


def compare(
    script: PathName = "--",
    *args: PathName,
    side: Sequence[PathName],
    label: Sequence[str] = (),
    fail_if_slower: bool = False,
    stdin: IO[Any] | None = None,
    observer: Observer | None = None,
    **options: Unpack[CompareOptions],
) -> "Result":
    """Compare each of two or more sides with the first, on every metric. The rest is as for `bisect`."""
    if isinstance(side, str) or len(side) < 2:
        example = "For example: perf-bisect compare --side 1.0 --side 2.0 repro.py"
        raise UsageError("compare needs two or more --side options, before the script.", example)
    return _investigate(
        settings_from(
            "compare",
            {"side": list(side), "label": list(label or ()), "fail_if_slower": fail_if_slower, **options},
            [script, *args],
        ),
        stdin,
        observer,
    )


def verify(
    result: "Result | PathName",
    *,
    yes: bool = False,
    stdin: IO[Any] | None = None,
    observer: Observer | None = None,
    **options: Unpack[VerifyOptions],
) -> "Result":
    """Repeat a result's deciding comparison here. It is reproduced if the one comparison says "slower".

    That runs the code in the result, so without `yes` it only raises a UserError, whose details show it.
    """
    given = settings_from("verify", options)
    from bisect_perf.demo.staging import DEMO_ADDRESS, demo_settings
    from bisect_perf.investigation.verification import claim_of, lacking_for, lay_out, settings_for
    from bisect_perf.report.disclosure import disclosure
    from bisect_perf.result import Result

    stored = result if isinstance(result, Result) else load_result(result)
    claim = claim_of(stored)
    claim = replace(
        claim, lacking=lacking_for(stored, claim, replace(given, stdin=stdin.fileno() if stdin else None))
    )
    with explaining(), ExitStack() as stack:
        name = stack.enter_context(tempfile.TemporaryDirectory(prefix="perf-bisect-verify-"))
        settings = settings_for(stored, claim, given, Path(name))
        shown = disclosure(stored, (claim.fast, claim.slow), settings)
        (observer or Observer()).require_consent(shown, given=yes)
        lay_out(stored, given, Path(name))
        if settings.repository == DEMO_ADDRESS:
            settings = replace(settings, repository=stack.enter_context(demo_settings(given)).repository)
        return _investigate(settings, stdin, observer, claim)


def load_result(path: PathName) -> "Result":
    """Read a result.json of this or any earlier release. It is checked as a stranger's file."""
    from bisect_perf.report import files

    return files.load_result(Path(path))


def _investigate(
    settings: Settings, stdin: IO[Any] | None, observer: Observer | None, claim: "Claim | None" = None
) -> "Result":
    from bisect_perf.wiring import investigate

    return investigate(
        replace(settings, stdin=stdin.fileno() if stdin else None), observer or Observer(), claim
    )
