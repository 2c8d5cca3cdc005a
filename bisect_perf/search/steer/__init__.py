"""Levels, what to try next, and for how long. It may be wrong at no risk, since it proves nothing."""
