"""From a revision to a runnable environment."""
