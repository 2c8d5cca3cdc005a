"""Find the commit that made a Python package slower."""
