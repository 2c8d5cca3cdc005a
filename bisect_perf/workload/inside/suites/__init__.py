"""Copied beside a run, to time a few calls of each benchmark that is wanted."""
