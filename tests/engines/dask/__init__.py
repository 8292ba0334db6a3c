"""Audits on Dask."""
