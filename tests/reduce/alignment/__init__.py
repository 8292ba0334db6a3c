"""The checks that labels and probabilities belong together."""
