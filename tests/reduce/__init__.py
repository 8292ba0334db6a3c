"""Thresholds, counts and cuts."""
