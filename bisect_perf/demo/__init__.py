"""A small library with a made-up history, in which one commit really slows the code."""
