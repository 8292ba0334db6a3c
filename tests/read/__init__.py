"""Each form of input gives the same rows."""
