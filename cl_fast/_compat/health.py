"""The tables of `cl_fast.dataset`, and of its twin for multi-label data."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._describe.class_names import class_names_from
from .._errors import InputError, needs_extra
from .._options import Data, InputKeywords
from .._reduce.joint import Joint
from . import multilabel, shared

with needs_extra("sklearn"):
    import pandas as pd


class Health:
    """Works from labels and probabilities, from a `confident_joint`, or from a `joint` with `num_examples`."""

    def __init__(
        self,
        labels: Data | None,
        pred_probs: Data | None,
        joint: ArrayLike | None,
        confident_joint: ArrayLike | None,
        num_examples: int | None,
        multi_label: bool,
        options: InputKeywords,
    ) -> None:
        self._labels, self._probs, self._num_examples = labels, pred_probs, num_examples
        self._joint, self._confident_joint = joint, confident_joint
        given, names = options.get("class_names"), class_names_from(options.get("class_names"))
        self._names = list(given) if isinstance(given, list | tuple | np.ndarray) else names
        # To the reference, names that are numbers are only for show.
        self._options: InputKeywords = {
            **options,
            "class_names": names if names and isinstance(names[0], str) else None,
        }
        shared.require_one_class_a_row(multi_label)
        if pred_probs is None and joint is None and confident_joint is None:
            raise InputError("Pass labels and pred_probs, or confident_joint, or joint and num_examples.")

    @cached_property
    def _counted(self) -> Joint:
        return shared.count_joint(shared.open_engine(self._labels, self._probs, self._options))

    @cached_property
    def joint(self) -> np.ndarray:
        if self._joint is not None:
            return np.asarray(self._joint)
        if self._confident_joint is not None:
            return shared.joint_from(self._confident_joint, self._labels, self._probs, self._options)
        return self._counted.calibrated.dense(self._counted.class_sizes.sum())

    @cached_property
    def n_rows(self) -> int:
        if self._num_examples is not None:
            return self._num_examples
        if self._probs is not None:
            return int(self._counted.class_sizes.sum())
        if self._labels is not None:
            return int(shared.class_sizes(self._labels, len(self.joint), self._options).sum())
        if self._confident_joint is None:
            raise InputError("A joint does not say how many rows there are. Pass num_examples.")
        return int(np.asarray(self._confident_joint).sum())

    def _rows(self, shares: np.ndarray) -> np.ndarray:
        return (shares * self.n_rows).round().astype(np.int64)

    def _named(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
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

    def pairs(self, asymmetric: bool) -> pd.DataFrame:
        n_classes = len(self.joint)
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

    def score(self, verbose: bool) -> np.float64:
        counted = self._probs is not None and self._labels is not None
        score = np.float64(1 - self._counted.n_errors / self.n_rows if counted else self.joint.trace())
        if verbose:
            print(
                f"Label health {score:.2f}: about {(1 - score) * self.n_rows:,.0f} of {self.n_rows:,} labels are wrong."
            )
        return score


class TagHealth:
    def __init__(
        self, labels: Data | None, pred_probs: Data | None, confident_joint: ArrayLike | None, options: InputKeywords
    ) -> None:
        names = class_names_from(options.get("class_names"))
        words = names if names and isinstance(names[0], str) else None  # numbers are only for show
        engine = multilabel.open_engine(labels, pred_probs, {**options, "class_names": words})
        self._names, self._n_rows, n_tags = (
            names or engine.overview.names,
            engine.overview.n_groups,
            engine.overview.width,
        )
        mask = multilabel.flags(engine, multilabel.selection_of(n_tags, confident_joint=confident_joint))
        flagged = np.flatnonzero(mask)
        classes = 2 * (flagged % n_tags) + multilabel.matrices(engine)[0].reshape(-1)[flagged]
        self._missing, self._spurious = np.bincount(classes, minlength=2 * n_tags).reshape(-1, 2).T
        self.score = 1 - np.count_nonzero(multilabel.any_in_row(mask)) / self._n_rows

    def _table(self, indices: np.ndarray, columns: dict[str, np.ndarray], keys: np.ndarray) -> pd.DataFrame:
        names = {} if self._names is None else {"Class Name": pd.Series(self._names).array.take(indices)}
        table = pd.DataFrame(names | {"Class Index": indices} | columns)
        return table.iloc[keys.argsort(kind="stable")].reset_index(drop=True)

    def common_issues(self) -> pd.DataFrame:
        counts = np.stack([self._spurious, self._missing], axis=1).reshape(-1)
        indices, is_missing = np.divmod(np.arange(len(counts)), 2)
        columns = {"In Given Label": is_missing == 0, "In Suggested Label": is_missing == 1, "Num Examples": counts}
        return self._table(indices, columns | {"Issue Probability": counts / self._n_rows}, -counts)

    def classes(self) -> pd.DataFrame:
        noise = self._spurious / self._n_rows
        columns = {"Label Issues": self._spurious, "Inverse Label Issues": self._missing, "Label Noise": noise}
        columns |= {"Inverse Label Noise": self._missing / self._n_rows, "Label Quality Score": 1 - noise}
        return self._table(np.arange(len(noise)), columns, -noise)
