"""The quality of whole classes, under cleanlab's names. Tables are pandas DataFrames.

Each function works from labels and probabilities, from a `confident_joint`, or from a `joint` with `num_examples`.
`**options` are the input options of `audit`.
"""

from functools import cached_property
from typing import Any

import numpy as np

from . import compat, count, pipeline
from .errors import InputError, needs_extra
from .passes.joint import Joint
from .sources.labels import class_names_from

with needs_extra("sklearn"):
    import pandas as pd


class _Health:
    def __init__(self, arguments: dict[str, Any]) -> None:
        self._given, self._options = arguments, dict(arguments["options"])
        self._labels, self._probs = arguments["labels"], arguments["pred_probs"]
        self._names = arguments.get("class_names")
        if self._names is not None:
            names = class_names_from(self._names)
            self._names = list(self._names) if isinstance(self._names, list | tuple | np.ndarray) else names
            if names and isinstance(names[0], str):  # to the reference, names that are numbers are only for show
                self._options["class_names"] = names
        self._inputs = compat.input_options(self._options, arguments["multi_label"])
        if self._probs is None and arguments["joint"] is None and arguments["confident_joint"] is None:
            raise InputError("Pass labels and pred_probs, or confident_joint, or joint and num_examples.")

    @cached_property
    def _counted(self) -> Joint:
        return pipeline.count_joint(compat.open_local(self._labels, self._probs, self._options))

    @cached_property
    def joint(self) -> np.ndarray:
        if self._given["joint"] is not None:
            return np.asarray(self._given["joint"])
        if self._given["confident_joint"] is not None:
            return count.estimate_joint(
                self._labels, self._probs, confident_joint=self._given["confident_joint"], **self._options
            )
        return self._counted.calibrated.dense(self._counted.class_sizes.sum())

    @cached_property
    def n_rows(self) -> int:
        if self._given["num_examples"] is not None:
            return self._given["num_examples"]
        if self._probs is not None:
            return int(self._counted.class_sizes.sum())
        if self._labels is not None:
            return int(compat.class_sizes(self._labels, len(self.joint), self._inputs).sum())
        if self._given["confident_joint"] is None:
            raise InputError("A joint does not say how many rows there are. Pass num_examples.")
        return int(np.sum(self._given["confident_joint"]))

    def _rows(self, shares: np.ndarray) -> np.ndarray:
        return (shares * self.n_rows).round().astype(np.int64)

    def _named(self, columns: dict[str, Any]) -> pd.DataFrame:
        if self._names is not None:
            if len(self._names) != len(self.joint):
                raise InputError(f"class_names gives {len(self._names)} classes, but the joint has {len(self.joint)}.")
            names = pd.Series(self._names).array
            columns = {k.replace("Index", "Name"): names.take(v) for k, v in columns.items() if "Index" in k} | columns
        return pd.DataFrame(columns, copy=False)

    def classes(self) -> pd.DataFrame:
        given, true, diagonal = self.joint.sum(axis=1), self.joint.sum(axis=0), self.joint.diagonal()
        noise = (given - diagonal) / np.maximum(given, 1e-6)
        columns = {
            "Class Index": np.arange(len(given)),
            "Label Issues": self._rows(given - diagonal),
            "Inverse Label Issues": self._rows(true - diagonal),
            "Label Noise": noise,
            "Inverse Label Noise": (true - diagonal) / np.maximum(true, 1e-6),
            "Label Quality Score": 1 - noise,
        }
        order = (1 - noise).argsort(kind="stable")
        return self._named({name: column[order] for name, column in columns.items()})

    def pairs(self) -> pd.DataFrame:
        n_classes, asymmetric = len(self.joint), self._given["asymmetric"]
        listed = ~(np.eye if asymmetric else np.tri)(n_classes, dtype=bool)
        used = self.joint != 0
        used = listed & (used if asymmetric else used | used.T)
        cells, empty = np.flatnonzero(used), np.flatnonzero(listed & ~used)  # nearly all are empty, and need no sort
        first, second = np.divmod(cells, n_classes)
        values = self.joint[first, second] + (0 if asymmetric else self.joint[second, first])
        order = (-values).argsort(kind="stable")
        cells = np.concatenate([cells[order], empty])
        first = cells // n_classes
        shares, rows = np.zeros(len(cells)), np.zeros(len(cells), np.int64)
        shares[: len(order)], rows[: len(order)] = values[order], self._rows(values[order])
        classes = {"Class Index A": first, "Class Index B": cells - first * n_classes}
        return self._named(classes | {"Num Overlapping Examples": rows, "Joint Probability": shares})

    def score(self) -> np.float64:
        counted = self._probs is not None and self._labels is not None
        score = np.float64(1 - self._counted.n_errors / self.n_rows if counted else self.joint.trace())
        if self._given["verbose"]:
            print(
                f"Label health {score:.2f}: about {(1 - score) * self.n_rows:,.0f} of {self.n_rows:,} labels are wrong."
            )
        return score


def rank_classes_by_label_quality(
    labels: Any = None,
    pred_probs: Any = None,
    *,
    class_names: Any = None,
    num_examples: int | None = None,
    joint: Any = None,
    confident_joint: Any = None,
    multi_label: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """A row for each class, noisiest first."""
    return _Health(locals()).classes()


def find_overlapping_classes(
    labels: Any = None,
    pred_probs: Any = None,
    *,
    asymmetric: bool = False,
    class_names: Any = None,
    num_examples: int | None = None,
    joint: Any = None,
    confident_joint: Any = None,
    multi_label: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """A row for each pair of classes, most confused first; with `asymmetric`, for each direction."""
    return _Health(locals()).pairs()


def overall_label_health_score(
    labels: Any = None,
    pred_probs: Any = None,
    *,
    num_examples: int | None = None,
    confident_joint: Any = None,
    joint: Any = None,
    multi_label: bool = False,
    verbose: bool = True,
    **options: Any,
) -> float:
    """The estimated share of labels that are right."""
    return _Health(locals()).score()


def health_summary(
    labels: Any = None,
    pred_probs: Any = None,
    *,
    asymmetric: bool = False,
    class_names: Any = None,
    num_examples: int | None = None,
    joint: Any = None,
    confident_joint: Any = None,
    multi_label: bool = False,
    verbose: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """The other three and the joint, from one count."""
    health = _Health(locals())
    classes, pairs = health.classes(), health.pairs()
    if verbose:
        print(f"Classes, noisiest first:\n{classes}\n\nPairs, most confused first:\n{pairs}\n")
    return {
        "overall_label_health_score": health.score(),
        "joint": health.joint,
        "classes_by_label_quality": classes,
        "overlapping_classes": pairs,
    }
