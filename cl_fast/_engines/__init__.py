"""Where the passes run: on this machine, on Dask or on Spark."""
