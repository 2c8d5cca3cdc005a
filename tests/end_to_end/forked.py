"""The command in a process of its own that has its libraries loaded, which saves half of a short run."""

import multiprocessing
import os
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [__name__, "scipy.stats", "bisect_perf.report.drawing", "bisect_perf.wiring", "bisect_perf.cli.commands"]
)


def run_forked(words, cwd, env, streams):
    """Its exit status. `streams` are the paths for its output and its errors."""
    process = _CONTEXT.Process(target=_main, args=(words, cwd, env, streams))
    process.start()
    process.join(400)
    process.kill()
    return process.exitcode


def _main(words, cwd, env, streams):
    from bisect_perf.cli.main import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv = ["perf-bisect", *words]
    main()
