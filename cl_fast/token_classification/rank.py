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
        self.scores = scores
        self.starts = starts
        self._words = words

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int | slice) -> Any:
        with needs_extra("sklearn"):
            import pandas as pd
        sentences = range(len(self))
        if isinstance(index, slice):
            return [self[sentence] for sentence in sentences[index]]
        sentence = sentences[index]  # counts a negative index from the end, and raises IndexError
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
    """Score each sentence and each token by how well its labels fit the probabilities.

    Parameters
    ----------
    labels, pred_probs : list, array, table or path
        Each token's class and out-of-sample probabilities, by sentence, in any form that `cl_fast.audit` takes.
    tokens : list of lists of str, optional
        The words of each sentence, with which to index its tokens' scores.
    token_score_method : str
        A `method` of `cl_fast.rank.get_label_quality_scores`.
    sentence_score_method : "min" or "softmin"
        A sentence's score: the minimum of its tokens' scores, or a soft minimum.
    sentence_score_kwargs : dict, optional
        May hold the "temperature" of "softmin", which is otherwise 0.05.
    lengths : array or path, optional
        For tokens in flat arrays, how many each sentence has.
    **options
        The input options of `cl_fast.audit`.

    Returns
    -------
    sentence_scores : array
        Lower is worse. A sentence without tokens has NaN.
    token_scores : sequence of Series
        For each sentence, the scores of its tokens. Reading one needs pandas.

    Examples
    --------
    >>> labels = [[0, 0, 1], [1, 0, 1]]
    >>> probs = [[[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]], [[0.2, 0.8], [0.1, 0.9], [0.1, 0.9]]]
    >>> sentence_scores, token_scores = cl_fast.token_classification.rank.get_label_quality_scores(labels, probs)
    >>> sentence_scores.round(2).tolist()
    [0.7, 0.1]
    >>> token_scores[1].round(2).tolist()
    [0.8, 0.1, 0.9]
    """
    require_choice("sentence_score_method", sentence_score_method, get_args(SentenceScore))
    engine = shared.open_engine(labels, pred_probs, options, "tokens", lengths=lengths)
    scores = ranking.label_scores(engine, token_score_method)
    starts = ranking.group_starts(engine)
    if tokens is not None and list(map(len, tokens)) != np.diff(starts).tolist():
        raise InputError("tokens must have a list for each sentence, with a word for each label.")
    temperature = 0  # which gives the minimum
    if sentence_score_method == "softmin":
        temperature = (sentence_score_kwargs or {}).get("temperature", 0.05)
    return ranking.softmin_of_groups(scores, starts, temperature), _TokenScores(scores, starts, tokens)


def issues_from_scores(
    sentence_scores: ArrayLike, *, token_scores: Sequence[Any] | None = None, threshold: float = 0.1
) -> Any:
    """Find the sentences, or the tokens, that score below a threshold.

    Parameters
    ----------
    sentence_scores, token_scores
        As from `get_label_quality_scores`. Leave out `token_scores` to find sentences.
    threshold : float
        Lower scores than this are issues.

    Returns
    -------
    array, or list of (int, int)
        The numbers of those sentences or, with `token_scores`, the (sentence, position) of those tokens. Worst first.

    Examples
    --------
    >>> issues_from_scores = cl_fast.token_classification.rank.issues_from_scores
    >>> issues_from_scores([0.7, 0.05]).tolist()
    [1]
    >>> issues_from_scores([0.7, 0.05], token_scores=[[0.9, 0.7], [0.8, 0.9, 0.05]])
    [(1, 2)]
    """
    if token_scores is None or len(token_scores) == 0:
        return ranking.below(np.asarray(sentence_scores), threshold)
    if isinstance(token_scores, _TokenScores):
        scores = token_scores.scores
        starts = token_scores.starts
    else:
        scores = np.concatenate(token_scores)
        starts = np.cumsum([0, *map(len, token_scores)])
    return ranking.positions_in_groups(ranking.below(scores, threshold), starts)
