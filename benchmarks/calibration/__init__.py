"""Scores the search on simulated histories and machines, where the right answer is known."""
