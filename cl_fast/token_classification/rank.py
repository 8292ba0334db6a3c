"""Label quality scores for tokens and sentences. Lower is worse."""

from collections.abc import Sequence
from typing import Any, Literal, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from .._compat import ranking, shared
from .._compat.ranking import ScoreName
from .._errors import InputError, needs_extra, require_choice
from .._options import Data, InputKeywords, Keywords

__all__ = ["get_label_quality_scores", "issues_from_scores"]

SentenceScore = Literal["min", "softmin"]


class _TokenScores(Sequence[Any]):
    """A pandas Series for each sentence. Each is made when it is asked for, as making all takes longer than scoring."""

    def __init__(self, scores: np.ndarray, starts: np.ndarray, words: Sequence[Sequence[str]] | None) -> None:
        self.scores, self.starts, self._words = scores, starts, words

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int | slice) -> Any:
        with needs_extra("sklearn"):
            import pandas as pd
        sentence = range(len(self))[index]
        if isinstance(sentence, range):
            return [self[each] for each in sentence]
        words = None if self._words is None else self._words[sentence]
        return pd.Series(self.scores[self.starts[sentence] : self.starts[sentence + 1]], index=words)


def get_label_quality_scores(
    labels: Data,
    pred_probs: Data,
    *,
    tokens: Sequence[Sequence[str]] | None = None,
    token_score_method: ScoreName = "self_confidence",
    sentence_score_method: SentenceScore = "min",
    sentence_score_kwargs: Keywords | None = None,
    lengths: Data | None = None,
    **options: Unpack[InputKeywords],
) -> tuple[np.ndarray, Sequence[Any]]:
    """A score for each sentence, and for each a pandas Series with those of its tokens, indexed by `tokens`.

    `lengths` is for flat arrays, and `**options` are the input options of `audit`.
    """
    require_choice("sentence_score_method", sentence_score_method, get_args(SentenceScore))
    engine = shared.open_engine(labels, pred_probs, options, "tokens", lengths=lengths)
    assert engine.description.groups
    scores, starts = ranking.label_scores(engine, token_score_method), engine.description.groups.all_starts
    if tokens is not None and list(map(len, tokens)) != np.diff(starts).tolist():
        raise InputError("tokens must have a list for each sentence, with a word for each label.")
    temperature = (sentence_score_kwargs or {}).get("temperature", 0.05) if sentence_score_method == "softmin" else 0
    return ranking.softmin_of_groups(scores, starts, temperature), _TokenScores(scores, starts, tokens)


def issues_from_scores(
    sentence_scores: ArrayLike, *, token_scores: Sequence[Any] | None = None, threshold: float = 0.1
) -> Any:
    """The sentences that score below `threshold` or, with `token_scores`, the (sentence, position) of such tokens.

    The worst come first.
    """
    if token_scores is None or not len(token_scores):
        return ranking.below(np.asarray(sentence_scores), threshold)
    if isinstance(token_scores, _TokenScores):
        scores, starts = token_scores.scores, token_scores.starts
    else:
        scores, starts = np.concatenate(token_scores), np.cumsum([0, *map(len, token_scores)])
    rows = ranking.below(scores, threshold)
    sentences = starts.searchsorted(rows, "right") - 1
    return list(zip(sentences.tolist(), (rows - starts[sentences]).tolist(), strict=True))
