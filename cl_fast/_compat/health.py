"""The tables of `cl_fast.dataset`, and of its twin for multi-label data."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._describe.class_names import class_names_from
from .._errors import InputError, Option, needs_extra
from .._options import Data, InputKeywords, Label
from .._reduce.joint import Joint
from . import multilabel, shared

with needs_extra("sklearn"):
    import pandas as pd

LEAST_SHARE = 1e-6  # of a class, to divide by


def _for_reading(options: InputKeywords, names: list[Label] | None) -> InputKeywords:
    """Return the options with these class names if they are text. To cleanlab, numbers as names are only for show."""
    are_text = names and isinstance(names[0], str)
    return {**options, "class_names": names if are_text else None}


class Health:
    """The noise of each class and pair of classes, for rows with one label each.

    It is found from labels and probabilities, from a `confident_joint`, or from a `joint` with `num_examples`.
    """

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
        self._labels = labels
        self._probs = pred_probs
        self._joint = joint
        self._confident_joint = confident_joint
        self._num_examples = num_examples
        given_names = options.get("class_names")
        names = class_names_from(given_names)
        self._names = list(given_names) if isinstance(given_names, list | tuple | np.ndarray) else names
        self._options = _for_reading(options, names)
        shared.require_one_class_a_row(multi_label)
        if pred_probs is None and joint is None and confident_joint is None:
            raise InputError("Pass labels and pred_probs, or confident_joint, or joint and num_examples.")

    @cached_property
    def _counted(self) -> Joint:
        """The joint of the labels and the probabilities."""
        return shared.count_joint(shared.open_engine(self._labels, self._probs, self._options))

    @cached_property
    def joint(self) -> np.ndarray:
        """P(given, true), as a K x K matrix."""
        if self._joint is not None:
            return np.asarray(self._joint)
        if self._confident_joint is not None:
            return shared.joint_from(self._confident_joint, self._labels, self._probs, self._options)
        return self._counted.calibrated.dense(self._counted.class_sizes.sum())

    @cached_property
    def n_rows(self) -> int:
        """How many rows the joint stands for."""
        if self._num_examples is not None:
            return self._num_examples
        if self._probs is not None:
            return int(self._counted.class_sizes.sum())
        if self._labels is not None:
            return int(shared.class_sizes(self._labels, len(self.joint), self._options).sum())
        if self._confident_joint is None:
            raise InputError("A joint does not say how many rows there are. Pass num_examples.")
        return int(np.asarray(self._confident_joint).sum())

    def _as_counts(self, shares: np.ndarray) -> np.ndarray:
        """Return shares of all rows as whole numbers of rows."""
        return (shares * self.n_rows).round().astype(np.int64)

    def _table(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """Return the columns as a frame. If the classes have names, each "Index" column gets a "Name" one in front."""
        if self._names is None:
            return pd.DataFrame(columns, copy=False)
        if len(self._names) != len(self.joint):
            raise InputError(
                t"{Option('class_names')} gives {len(self._names)} classes, but the joint has {len(self.joint)}."
            )
        names = pd.Series(self._names).array
        name_columns = {
            heading.replace("Index", "Name"): names.take(classes)
            for heading, classes in columns.items()
            if "Index" in heading
        }
        return pd.DataFrame(name_columns | columns, copy=False)

    def classes(self) -> pd.DataFrame:
        """Return a row for each class, the noisiest first."""
        given = self.joint.sum(axis=1)
        true = self.joint.sum(axis=0)
        diagonal = self.joint.diagonal()
        noise = (given - diagonal) / np.maximum(given, LEAST_SHARE)
        quality = 1 - noise
        columns = {
            "Class Index": np.arange(len(given)),
            "Label Issues": self._as_counts(given - diagonal),
            "Inverse Label Issues": self._as_counts(true - diagonal),
            "Label Noise": noise,
            "Inverse Label Noise": (true - diagonal) / np.maximum(true, LEAST_SHARE),
            "Label Quality Score": quality,
        }
        order = quality.argsort(kind="stable")
        return self._table({heading: column[order] for heading, column in columns.items()})

    def pairs(self, asymmetric: bool) -> pd.DataFrame:
        """Return a row for each pair of classes, the most confused first. With `asymmetric`, each way has its own."""
        n_classes = len(self.joint)
        has_errors = self.joint != 0
        if asymmetric:
            is_listed = ~np.eye(n_classes, dtype=bool)
        else:
            is_listed = ~np.tri(n_classes, dtype=bool)
            has_errors = has_errors | has_errors.T

        # Nearly all cells are empty, and need no sort.
        filled = np.flatnonzero(is_listed & has_errors)
        empty = np.flatnonzero(is_listed & ~has_errors)
        given, true = np.divmod(filled, n_classes)
        values = self.joint[given, true]
        if not asymmetric:
            values = values + self.joint[true, given]
        order = (-values).argsort(kind="stable")

        cells = np.concatenate([filled[order], empty])
        shares = np.zeros(len(cells))
        shares[: len(filled)] = values[order]
        counts = np.zeros(len(cells), np.int64)
        counts[: len(filled)] = self._as_counts(values[order])
        first = cells // n_classes
        return self._table(
            {
                "Class Index A": first,
                "Class Index B": cells - first * n_classes,
                "Num Overlapping Examples": counts,
                "Joint Probability": shares,
            }
        )

    def score(self, verbose: bool) -> np.float64:
        """Return the estimated share of the labels that are right."""
        if self._probs is None or self._labels is None:
            score = np.float64(self.joint.trace())
        else:
            score = np.float64(1 - self._counted.n_errors / self.n_rows)
        if verbose:
            n_wrong = (1 - score) * self.n_rows
            print(f"Label health {score:.2f}: about {n_wrong:,.0f} of {self.n_rows:,} labels are wrong.")
        return score


class TagHealth:
    """How often each tag is flagged as missing and as spurious. `score` is the share of the rows without a flag."""

    def __init__(
        self, labels: Data | None, pred_probs: Data | None, confident_joint: ArrayLike | None, options: InputKeywords
    ) -> None:
        names = class_names_from(options.get("class_names"))
        engine = multilabel.open_engine(labels, pred_probs, _for_reading(options, names))
        self._names = names or engine.overview.names
        self._n_rows = engine.overview.n_groups
        n_tags = engine.overview.width
        mask = multilabel.flags(engine, multilabel.settings_of(n_tags, confident_joint=confident_joint))
        flagged = np.flatnonzero(mask)
        tags = flagged % n_tags
        is_given = multilabel.matrices(engine).labels.reshape(-1)[flagged] == 1
        self._missing = np.bincount(tags[~is_given], minlength=n_tags)
        self._spurious = np.bincount(tags[is_given], minlength=n_tags)
        self.score = 1 - np.count_nonzero(multilabel.any_in_row(mask)) / self._n_rows

    def _table(self, tags: np.ndarray, columns: dict[str, np.ndarray], sort_keys: np.ndarray) -> pd.DataFrame:
        """Return a frame with the tag of each row in front of the columns, and the rows in the order of the keys."""
        table = pd.DataFrame({"Class Index": tags} | columns)
        if self._names is not None:
            table.insert(0, "Class Name", pd.Series(self._names).array.take(tags))
        return table.iloc[sort_keys.argsort(kind="stable")].reset_index(drop=True)

    def common_issues(self) -> pd.DataFrame:
        """Return a row for each tag being spurious and one for its being missing, the commonest first."""
        counts = np.stack([self._spurious, self._missing], axis=1).reshape(-1)
        tags, is_missing = np.divmod(np.arange(len(counts)), 2)
        columns = {
            "In Given Label": is_missing == 0,
            "In Suggested Label": is_missing == 1,
            "Num Examples": counts,
            "Issue Probability": counts / self._n_rows,
        }
        return self._table(tags, columns, sort_keys=-counts)

    def classes(self) -> pd.DataFrame:
        """Return a row for each tag, the most often spurious first."""
        noise = self._spurious / self._n_rows
        columns = {
            "Label Issues": self._spurious,
            "Inverse Label Issues": self._missing,
            "Label Noise": noise,
            "Inverse Label Noise": self._missing / self._n_rows,
            "Label Quality Score": 1 - noise,
        }
        return self._table(np.arange(len(noise)), columns, sort_keys=-noise)
