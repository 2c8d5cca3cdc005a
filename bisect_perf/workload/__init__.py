"""The script or command: pinning it, running it once, reading its metrics."""
