"""Doing one kind of work on many files: in this process, or on the workers of a Dask cluster."""
