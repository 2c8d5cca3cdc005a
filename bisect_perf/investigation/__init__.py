"""The outlines of `bisect`, `compare` and `verify`, and the stages that they share."""
