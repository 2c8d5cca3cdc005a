"""The result as data, and one module per format."""
