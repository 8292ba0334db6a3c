"""The exit statuses of the command, besides 0 for success and 1 for a failure."""

REFUSED = 2
ABOVE_RATE = 3  # more rows are flagged than --fail-above allows
INTERRUPTED = 130  # as shells report a Ctrl-C
