"""Cleaned copies of the data."""
