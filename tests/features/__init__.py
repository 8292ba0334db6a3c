"""Audits from features."""
