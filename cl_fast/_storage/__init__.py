"""Writes files so that a reader sees all of them or none, on a disk or in a store."""
