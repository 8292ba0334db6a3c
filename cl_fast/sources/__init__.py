"""Turns anything users bring into blocks of labels and probabilities."""
