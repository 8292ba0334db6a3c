"""What all passes share, and the pass that explains bad rows."""

from typing import Any, Self

import numpy as np

from ..errors import InputError, listed, require_count
from ..kernels.prepare import FAILED, OUT_OF_RANGE
from ..sources.blocks import BadRows, Block, Source
from ..sources.opening import InputOptions, open_source
from ..sources.shapes import EMBEDDINGS, NARROWEST_EMBEDDING

SHOWN, MOST_UNKNOWN = 5, 2000


class Pass:
    title = "Reading"
    n_classes: int

    def add(self, block: Block) -> None:
        raise NotImplementedError

    def _absorb(self, other: Self) -> None:
        raise NotImplementedError

    def _settings(self) -> tuple[Any, ...]:
        """What two states must share to be merged."""
        return (self.n_classes,)

    def _fold(self) -> None:
        """Gathers what the lanes hold into one state, and frees them."""

    def __getstate__(self) -> dict[str, Any]:
        self._fold()
        return vars(self)

    def merge(self, other: Self) -> Self:
        """Adds the rows that `other` has seen to this state, and returns it. Any order gives the same bits."""
        if type(other) is not type(self) or not all(map(np.array_equal, self._settings(), other._settings())):
            raise InputError(
                f"Cannot merge this {type(self).__name__} with a state of other classes, settings or round."
            )
        self._fold()
        other._fold()
        self._absorb(other)
        return self

    def update(self, labels: Any, pred_probs: Any = None, *, first_row: int = 0, **options: Any) -> Self:
        """Adds a batch, in any form that `audit` takes. `first_row` is its place in the whole data set."""
        source = open_batch(labels, pred_probs, self.n_classes, first_row, options)
        before = dict(self.__getstate__())  # an accumulator never changes what it has folded
        try:
            for block in source.blocks():
                self.add(block)
            source.verify()
        except (BadRows, InputError) as error:
            vars(self).update(before)
            raise (explain(source) if isinstance(error, BadRows) else error) from None
        return self


class Together(Pass):
    """Several states that see the blocks of one pass, each in turn."""

    def __init__(self, *states: Pass) -> None:
        self.states, self.title = states, states[0].title

    def add(self, block: Block) -> None:
        for state in self.states:
            state.add(block)

    def _settings(self) -> tuple[Any, ...]:
        return ()

    def _absorb(self, other: "Together") -> None:
        for mine, theirs in zip(self.states, other.states, strict=True):
            mine.merge(theirs)


def open_batch(labels: Any, pred_probs: Any, n_classes: int, first_row: int, options: dict[str, Any]) -> Source:
    require_count("first_row", first_row, 0)
    source = open_source(labels, pred_probs, InputOptions(**{"n_classes": n_classes, **options}), allow_empty=True)
    source.first_row = int(first_row)
    return source


def explain(source: Source) -> InputError:
    diagnosis = Diagnosis(source.n_classes)
    for block in source.blocks():
        diagnosis.add(block)
    return diagnosis.error()


class Diagnosis(Pass):
    """Counts the rows with bad labels or values, and notes the first few."""

    title = "Finding bad rows"

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.counts = dict.fromkeys(("labels", "range", "failed"), 0)
        self.first: dict[str, list[tuple[int, str]]] = {kind: [] for kind in self.counts}
        self.unknown: dict[str, Any] = {}  # labels that are no class, by their repr, in order of appearance
        self.low, self.high, self.low_label, self.high_label = np.inf, -np.inf, np.inf, -np.inf

    def add(self, block: Block) -> None:
        source, (codes, ignored), faults = block.source, block.labels, block.faults()
        labelled = np.ones(block.n_rows, bool) if ignored is None else ~ignored
        if source.skip_invalid:
            labelled &= faults != FAILED
        if labelled.any():
            self.low_label = min(self.low_label, int(codes[labelled].min()))
            self.high_label = max(self.high_label, int(codes[labelled].max()))
        values = block.matrix.values
        values = values.view(np.float16) if values.dtype == np.uint16 else values
        self.low = min(self.low, float(values.min(initial=np.inf, where=np.isfinite(values))))
        self.high = max(self.high, float(values.max(initial=-np.inf, where=np.isfinite(values))))
        unknown = (codes < 0) | (codes.astype(np.int64) >= self.n_classes)
        for kind, bad in (("labels", unknown), ("range", faults == OUT_OF_RANGE), ("failed", faults == FAILED)):
            rows = np.flatnonzero(bad & labelled)
            self.counts[kind] += len(rows)
            if len(self.first[kind]) < SHOWN:
                column = source.labels if kind == "labels" else source.probs
                for row, number in zip(rows[:SHOWN].tolist(), block.numbers_of(rows[:SHOWN]).tolist(), strict=True):
                    self.first[kind].append((number, column.where(block.start + row)))
            if kind == "labels" and len(rows) and len(self.unknown) < MOST_UNKNOWN:
                self._note_unknown(block, rows)

    def _note_unknown(self, block: Block, rows: np.ndarray) -> None:
        start = 0
        for piece in block.source.labels.batches(block.start, block.stop):
            inside = rows[(rows >= start) & (rows < start + len(piece))] - start
            for label in _distinct(piece, inside)[:MOST_UNKNOWN]:
                self.unknown.setdefault(repr(label), label)
            start += len(piece)

    def _absorb(self, other: "Diagnosis") -> None:
        for kind in self.counts:
            self.counts[kind] += other.counts[kind]
            self.first[kind] = sorted(self.first[kind] + other.first[kind], key=lambda found: found[0])[:SHOWN]
        self.unknown |= other.unknown if len(self.unknown) < MOST_UNKNOWN else {}
        self.low, self.low_label = min(self.low, other.low), min(self.low_label, other.low_label)
        self.high, self.high_label = max(self.high, other.high), max(self.high_label, other.high_label)

    def _rows(self, kind: str) -> str:
        first, count = self.first[kind][:SHOWN], self.counts[kind]
        numbers = ", ".join(str(number) for number, _ in first) + (", ..." if count > len(first) else "")
        return f"{count:,} row{'s' * (count > 1)} ({numbers}; first in {first[0][1]})"

    def error(self) -> InputError:
        if self.counts["range"] or (self.counts["failed"] and self.low < -1):
            return InputError(
                f"Probabilities must lie in [0, 1], but {self._rows('range' if self.counts['range'] else 'failed')} "
                f"do not: values run from {self.low:g} to {self.high:g}. {self._range_advice()}"
            )
        if self.counts["labels"]:
            labels = list(self.unknown.values())
            return InputError(
                f"The labels of {self._rows('labels')} are not among the {self.n_classes} classes: "
                f"{listed(labels, SHOWN)}. "
                f"{self._label_advice(labels[0])} For unlabelled rows, pass ignore_label."
            )
        if self.counts["failed"]:
            return InputError(
                f"The probabilities of {self._rows('failed')} hold NaN or infinity, or are all zero. "
                'To leave such rows out, pass on_invalid="skip".'
            )
        return InputError("The input changed while it was being read. Run again once it is complete.")

    def _range_advice(self) -> str:
        if self.high <= 0.01:
            return "They look like log-probabilities: pass logits=True."
        # Logits have a column for each class. Embeddings have far more, or fewer.
        n_labels = max(self.high_label + 1, len(self.unknown))
        if self.n_classes >= NARROWEST_EMBEDDING and not self.n_classes / 2 < n_labels <= self.n_classes + 1:
            return f"They have {self.n_classes:,} columns, and the labels about {n_labels:,} classes. {EMBEDDINGS}"
        if self.low >= 0 and self.high <= 101:
            return "If they are percentages, divide by 100; if logits, pass logits=True. Labels come first."
        return "They look like logits: pass logits=True."

    def _label_advice(self, label: Any) -> str:
        if (self.low_label, self.high_label) == (1, self.n_classes):
            return f"They look 1-based: subtract 1, or pass class_names=range(1, {self.n_classes + 1})."
        if label is None or label != label:
            return "They are null."
        if isinstance(label, float) and not label.is_integer():
            return "They are fractional: labels must be whole numbers, and come before the probabilities."
        return f"Use 0..{self.n_classes - 1}, or pass class_names with the label of each column."


def _distinct(piece: Any, rows: np.ndarray) -> list[Any]:
    """The values at these rows, each once. A one-hot row that is no class has no label."""
    if not isinstance(piece, np.ndarray):
        return list(piece.take(rows).unique().to_pylist())
    if piece.size > len(piece):
        return [None] * bool(len(rows))
    return list(dict.fromkeys(piece.reshape(-1)[rows[: 100 * MOST_UNKNOWN]].tolist()))
