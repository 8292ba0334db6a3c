"""Finds where the rows of delimited text lie among its bytes, which Arrow does not say, and edits them there."""

import numpy as np

from .compiler.jit import Kernel, inline
from .rows import unsigned

# `end` is before the line break, and `next` after it.
LINE = np.dtype([(name, "i8") for name in ("start", "label_start", "label_stop", "end", "next")])
QUOTE = ord('"')
FEED = ord("\n")
RETURN = ord("\r")
SPACE = ord(" ")
HASH = ord("#")
BACKSLASH = ord("\\")
ANY_SPACES = -1  # as the delimiter
LAST_FIELD = -1  # as the label's field


@inline
def _field_end(text: np.ndarray, at: int, delimiter: int, quoted: bool, has_backslashes: bool) -> int:
    """Return the end of the field that starts at `at`.

    As in Arrow, a quote counts only at the start of a field, and a doubled one stands for itself.
    """
    while quoted and at < len(text) and text[at] == QUOTE:
        at += 1
        while at < len(text) and text[at] != QUOTE:
            at += 2 if has_backslashes and text[at] == BACKSLASH else 1
        at = min(at + 1, len(text))
    last_break = SPACE if delimiter == ANY_SPACES else -1
    while at < len(text) and not (text[at] in (FEED, RETURN) or text[at] == delimiter or text[at] <= last_break):
        at += 1
    return at


@inline
def _after_spaces(text: np.ndarray, at: int) -> int:
    """Return the first place from `at` on that holds a line break, or neither a space nor a control character."""
    while at < len(text) and text[at] <= SPACE and text[at] not in (FEED, RETURN):
        at += 1
    return at


@Kernel
def find_rows(
    text: np.ndarray,
    delimiter: int,
    quoted: bool,
    has_backslashes: bool,
    has_spaces: bool,
    n_fields: int,
    label_field: int,
    is_last: bool,
    lines: np.ndarray,
    end: np.ndarray,
) -> int:
    """Write a LINE for each row of the text, until `lines` is full, and return how many there are.

    Blank lines and comments are no rows. `end[0]` receives the place at which to go on.

    - `quoted` says whether fields may be in quotes, and `has_backslashes` whether a backslash escapes within those.
    - `has_spaces` says whether spaces before a field are skipped.
    - `is_last` says whether the text ends the file. If not, its last line is left for the next call.
    """
    count = 0
    start = 0
    while start < len(text) and count < len(lines):
        line = lines[count]
        at = start
        field = 0
        while True:
            first = _after_spaces(text, at) if delimiter == ANY_SPACES else at
            while has_spaces and first < len(text) and text[first] == SPACE:
                first += 1
            at = _field_end(text, first, delimiter, quoted, has_backslashes)
            if field == label_field or (label_field == LAST_FIELD and at > first):
                line.label_start = first
                line.label_stop = at
            field += 1
            if at == len(text) or text[at] in (FEED, RETURN):
                break
            at += 1
        if at + 1 >= len(text) and not is_last:  # the line, or its break, may go on
            break
        line.start = start
        line.end = at
        is_return_and_feed = at + 1 < len(text) and text[at] == RETURN and text[at + 1] == FEED
        line.next = min(at + 1 + is_return_and_feed, len(text))
        is_comment = start + 1 < len(text) and text[start] == HASH and text[start + 1] == SPACE
        is_filled = _after_spaces(text, start) < at and not is_comment
        start = line.next
        if n_fields == 1 or delimiter == ANY_SPACES:
            count += is_filled
        else:
            count += field == n_fields
    end[0] = start
    return count


@inline
def _append(out: np.ndarray, size: int, source: np.ndarray, start: int, stop: int) -> int:
    """Copy a span of bytes to the end of `out`, which holds `size` so far. Return the new size."""
    for offset in range(stop - start):
        out[unsigned(size + offset)] = source[unsigned(start + offset)]
    return size + stop - start


@Kernel
def write_rows(
    text: np.ndarray,
    lines: np.ndarray,
    keep: np.ndarray,
    new_labels: np.ndarray,
    added: np.ndarray,
    offsets: np.ndarray,
    fields: np.ndarray,
    delimiter: int,
    out: np.ndarray,
) -> int:
    """Copy text to `out` with its rows dropped, relabelled or lengthened. Return the size of the copy.

    `new_labels[row]` and `added[column, row]` are numbers of fields, whose bytes lie between two `offsets`. A new label
    of 0 leaves the old one.
    """
    size = 0
    copied = 0  # how much of the text has been dealt with
    for row in range(len(lines)):
        line = lines[row]
        if not keep[row]:
            size = _append(out, size, text, copied, line.start)
            copied = line.next
            continue
        label = new_labels[row]
        if label:
            size = _append(out, size, text, copied, line.label_start)
            size = _append(out, size, fields, offsets[label], offsets[label + 1])
            copied = line.label_stop
        if len(added):
            size = _append(out, size, text, copied, line.end)
            copied = line.end
        for column in range(len(added)):
            field = added[column, row]
            out[size] = delimiter
            size = _append(out, size + 1, fields, offsets[field], offsets[field + 1])
    return _append(out, size, text, copied, len(text))
