"""Turns a column's values into 64-bit integers, which are quick to keep and to compare."""

import numpy as np
import pyarrow as pa

from ..._kernels import hashing
from ..matrices import frozen
from .values import text_buffers


def text_hashes(texts: pa.Array) -> np.ndarray:
    """Return a hash of each string or run of bytes. Empty ones and nulls get 0."""
    hashes = np.empty(len(texts), np.int64)
    offsets, text = text_buffers(texts.cast(pa.large_binary()).fill_null(b""))
    hashing.hash_texts(frozen(offsets), frozen(text), hashes)
    return hashes


def hashes_of(values: pa.Array) -> np.ndarray:
    """Return integers as they are, and the hashes of text or bytes. Nulls get 0."""
    if pa.types.is_integer(values.type):
        return np.asarray(values.fill_null(0).to_numpy().astype(np.int64, copy=False))
    return text_hashes(values)
