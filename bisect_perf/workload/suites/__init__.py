"""Suites of benchmarks, of which a run need time only some."""
