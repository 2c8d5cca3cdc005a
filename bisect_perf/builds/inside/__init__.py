"""Runs beside a build, between it and its compilers."""
