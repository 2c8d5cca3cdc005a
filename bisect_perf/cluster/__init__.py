"""Builds on a Dask cluster. Only `farm` imports Dask, and only --cluster imports `farm`."""
