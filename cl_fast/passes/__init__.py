"""Each pass is a small state: fed blocks, merged exactly, then finished."""
