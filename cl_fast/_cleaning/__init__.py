"""Writes a cleaned copy of the user's data."""
