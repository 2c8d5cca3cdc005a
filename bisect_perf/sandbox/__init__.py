"""Where a workload runs: what it can write is a private copy, and the kernel refuses the rest.

`opening.open_sandbox` gives a `runs.Sandbox`, and workloads know only its `view`. Paths are absolute
strings, since there may be millions. A *path* is the user's own; a *place* is where a run finds it.
"""
