"""The real bench: builds revisions, times them, and keeps the record."""
