"""perf-bisect, `asv find` and `git bisect run` with hyperfine, side by side."""
