"""Following leads down to culprits. `loop.py` drives it; the others give the leads of each kind."""
