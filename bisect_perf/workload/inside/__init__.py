"""Code that runs outside the tool's process, on the standard library alone."""
