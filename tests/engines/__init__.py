"""Dask and Spark give what one machine gives."""
