"""Options to settings, the live display, and the one place that prints errors."""
