"""cleanlab's names for rows with any number of tags. `audit(..., task="multilabel")` gives more at once."""

from . import dataset, filter, rank
from .rank import get_label_quality_scores

__all__ = ["dataset", "filter", "get_label_quality_scores", "rank"]
