"""Statistics, verdicts and which revision to try next. No I/O and no clock."""
