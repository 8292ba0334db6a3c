"""The Dask engine. It uses whichever scheduler is current."""
