"""Finds where the rows of delimited text lie among its bytes. Arrow reads their values, but does not say that."""

import numpy as np

from .compiler.jit import Kernel, inline

# `end` is before the line break, and `next` after it.
LINE = np.dtype([(name, "i8") for name in ("start", "label_start", "label_stop", "end", "next")])
QUOTE, FEED, RETURN, SPACE, HASH = b'"\n\r #'
ANY_SPACES, LAST_FIELD = -1, -1  # as a delimiter; as the label's field


@inline
def _field_end(text: np.ndarray, at: int, delimiter: int, quoted: bool) -> int:
    """As in Arrow, a quote counts only at the start of a field, and a doubled one stands for itself."""
    while quoted and at < len(text) and text[at] == QUOTE:
        at += 1
        while at < len(text) and text[at] != QUOTE:
            at += 1
        at = min(at + 1, len(text))
    last_break = SPACE if delimiter == ANY_SPACES else -1
    while at < len(text) and not (text[at] in (FEED, RETURN) or text[at] == delimiter or text[at] <= last_break):
        at += 1
    return at


@inline
def _after_spaces(text: np.ndarray, at: int) -> int:
    while at < len(text) and text[at] <= SPACE and text[at] not in (FEED, RETURN):
        at += 1
    return at


@Kernel
def find_rows(
    text: np.ndarray,
    delimiter: int,
    quoted: bool,
    n_fields: int,
    label_field: int,
    is_last: bool,
    lines: np.ndarray,
    end: np.ndarray,
) -> int:
    """Returns how many rows it found, and notes in `end` where it stopped. Blank lines and comments are no rows."""
    count, start = 0, 0
    while start < len(text) and count < len(lines):
        line, at, field = lines[count], start, 0
        while True:
            first = _after_spaces(text, at) if delimiter == ANY_SPACES else at
            at = _field_end(text, first, delimiter, quoted)
            if field == label_field or (label_field == LAST_FIELD and at > first):
                line.label_start, line.label_stop = first, at
            field += 1
            if at == len(text) or text[at] in (FEED, RETURN):
                break
            at += 1
        if at + 1 >= len(text) and not is_last:  # the line, or its break, may go on
            break
        line.start, line.end = start, at
        line.next = min(at + 1 + (at + 1 < len(text) and text[at] == RETURN and text[at + 1] == FEED), len(text))
        is_comment = start + 1 < len(text) and text[start] == HASH and text[start + 1] == SPACE
        is_filled = _after_spaces(text, start) < at and not is_comment
        start = line.next
        count += is_filled if n_fields == 1 or delimiter == ANY_SPACES else field == n_fields
    end[0] = start
    return count
