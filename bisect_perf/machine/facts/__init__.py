"""The allow-list: each fact is picked out by name, and no program's output is passed on whole."""
