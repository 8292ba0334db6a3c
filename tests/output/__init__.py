"""The tables of issues."""
