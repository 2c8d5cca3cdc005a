"""Experiments, verdicts and the error budget: all that the bound on false blame rests on."""
