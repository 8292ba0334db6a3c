"""cleanlab's names for the tokens of sentences. `audit(..., task="tokens")` gives more at once."""

from . import filter, rank

__all__ = ["filter", "rank"]
