"""The tests, in folders named as the package's are. Those at the top are about the whole."""
