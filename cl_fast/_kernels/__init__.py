"""Numba loops over plain arrays. docs/development.md has the rules for them, and the terms."""
