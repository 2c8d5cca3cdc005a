"""Code that runs in the environment under test: Python 3.8, standard library only."""
