"""What to run: a script, a paste, a command or a suite, and how to read its metrics."""
