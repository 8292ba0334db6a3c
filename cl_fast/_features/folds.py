"""Which fold each row is in. That follows from the seed and the row's values or group, and never from a label."""

import numpy as np
import xxhash

from .._kernels.hashing import splitmix
from .._read import arrow
from .._read.parts import ColumnReader, Piece
from .._recognise import is_missing

N_FOLDS = 5


def seeded_hashes(keys: np.ndarray, seed: int) -> np.ndarray:
    """Return a 64-bit hash of each key. Each seed gives unrelated ones."""
    bits = splitmix(keys.astype(np.uint64) + np.uint64(xxhash.xxh3_64_intdigest(str(seed).encode())))
    return bits ^ bits >> 31


def _key_of(group: object) -> int:
    """Return a 64-bit key for a group. A number has one key, whether a file holds it as an integer, a float or text."""
    if isinstance(group, float) and group.is_integer():
        group = int(group)
    text = str(group).strip()
    if text.removeprefix("-").isdecimal() and len(text) <= 20:  # the digits of 2**64
        return int(text) % 2**64
    return xxhash.xxh3_64_intdigest(text.encode(errors="backslashreplace"))


def _group_keys(piece: Piece, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the key of each row's group, and whether the row has a group."""
    if isinstance(piece, np.ndarray) and piece.dtype.kind in "iu":
        return piece.reshape(-1).astype(np.uint64), np.ones(len(piece), bool)
    with arrow.values.reading(name):
        values = arrow.values.from_values(piece.reshape(-1), name) if isinstance(piece, np.ndarray) else piece
        if str(values.type).startswith(("int", "uint")) and not values.null_count:
            return _group_keys(values.to_numpy(), name)
        groups, places = arrow.values.dictionary_of(values)
    # A null row's place is the last. NaN and empty text are no groups either.
    keys = np.array([*map(_key_of, groups), 0], np.uint64)
    is_group = np.array([not is_missing(group) and group != "" for group in groups] + [False])
    return keys[places], is_group[places]


def folds_of(row_hashes: np.ndarray, span: range, groups: ColumnReader | None, seed: int) -> np.ndarray:
    """Return the fold of each row in `span`.

    A row without a group goes by the hash of its values. So its copies share its fold, and cannot vouch for its label.
    """
    hashes = seeded_hashes(row_hashes, seed)
    if groups is not None:
        pieces = [_group_keys(piece, groups.column.name) for piece in groups.batches(span)]
        keys, has_group = map(np.concatenate, zip(*pieces, strict=True))
        # Five groups in a row take all five folds, so that a few numbered groups do not share one by chance.
        hashes = np.where(has_group, keys % N_FOLDS + seeded_hashes(keys // N_FOLDS, seed) % N_FOLDS, hashes)
    return (hashes % N_FOLDS).astype(np.int8)
