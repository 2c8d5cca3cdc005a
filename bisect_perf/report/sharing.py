"""A result as those see it who are on another machine: with no path of this one."""

import re

from bisect_perf.result import Result

_FOLDERS = re.compile(r"""(?<![^\s='"+])(?:file://)?(?:~|/(?!dev/)[^\s'"/]+)/(?:[^\s'"/]+/)*(?=[^\s'"/])""")
_ENVIRONMENT = re.compile(r"""[~/][^\s'"]*/(?:site-packages|lib/python3[\d.]*t?)/""")


def without_local_paths(result: Result) -> Result:
    """Each goes by its last part. result.json keeps them, for `verify`."""
    shared = result.model_copy(deep=True, update={"samples": []})
    shared.samples = result.samples
    options, dashes, command = shared.command.partition(" -- ")  # what a workload is given is part of it
    shared.command = _FOLDERS.sub("", options) + dashes + command
    for advice in shared.advice:
        options, dashes, command = advice.command.partition(" -- ")
        advice.command = _FOLDERS.sub("", options) + dashes + command
    for revision in shared.revisions:
        revision.label = _FOLDERS.sub("", revision.label)
        revision.log_excerpt = _ENVIRONMENT.sub("", revision.log_excerpt)
    return shared
