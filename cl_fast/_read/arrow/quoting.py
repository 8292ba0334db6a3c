"""Quotes that Arrow's reader does not know: Spark's, which are escaped by a backslash, and those after a space.

Arrow has an escape character, but would also take it out of fields without quotes, such as paths.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

CHUNK_BYTES = 1 << 20
LONGEST_ROW = 1 << 24  # bytes


class Quoting(NamedTuple):
    has_backslashes: bool = False  # before the quotes within a field
    has_spaces: bool = False  # between a delimiter and a quote

    @classmethod
    def found_in(cls, chunks: Iterable[bytes], delimiters: str, may_have_spaces: bool = False) -> Quoting:
        """Look for what cannot occur in standard CSV, where a quote within a field is doubled."""
        ends = re.escape(delimiters).encode() + rb"\r\n"
        # The backslashes before it are not themselves escaped. A doubled quote that ends a field is Spark's too.
        escaped = re.compile(rb'\\(?<!\\\\)(?:\\\\)*"(?:[^"%b]|"[%b])' % (ends, ends))
        doubled = re.compile(rb'\\(?<!\\\\)(?:\\\\)*""[^%b]' % ends)
        spaced = re.compile(rb' "(?<=[%b] ")[^"%b]' % (ends, ends))
        has_escaped = False
        has_doubled = False
        has_spaces = False
        for chunk in chunks:
            if may_have_spaces and not has_spaces and b'"' in chunk:
                has_spaces = bool(spaced.search(chunk))
            if b"\\" in chunk:
                has_escaped = has_escaped or bool(escaped.search(chunk))
                has_doubled = has_doubled or bool(doubled.search(chunk))
        return cls(has_escaped and not has_doubled, has_spaces)


def overlapping_chunks(stream: pa.NativeFile) -> Iterator[bytes]:
    """Yield a stream in chunks, and the few bytes around each cut as one more."""
    before = b""
    while chunk := stream.read(CHUNK_BYTES // 4):  # which stays in the cache
        yield before[-8:] + chunk[:8]
        yield chunk
        before = chunk


def standard_chunks(stream: pa.NativeFile, quoting: Quoting, delimiter: str, n_skipped: int) -> Iterator[bytes]:
    """Yield whole rows as standard CSV, from below the first `n_skipped` lines."""
    ends = re.escape(delimiter).encode() + rb"\r\n"
    opening = b' *"' if quoting.has_spaces else b'"'
    inside = rb'(?:[^"\\]++|\\.|"")*+' if quoting.has_backslashes else rb'(?:[^"]++|"")*+'
    field = rb'(?:%b%b"|(?!%b))[^%b]*+' % (opening, inside, opening, ends)
    whole_rows = re.compile(rb"(?:(?:%b%b)*+%b[\r\n])*+" % (field, re.escape(delimiter).encode(), field), re.S)
    quoted_field = re.compile(rb'(?<![^%b])%b(%b)"' % (ends, opening, inside), re.S)

    def standard(found: re.Match[bytes]) -> bytes:
        if not quoting.has_backslashes:
            return b'"%b"' % found[1]
        return b'"%b"' % b"\\".join(piece.replace(b'\\"', b'""') for piece in found[1].split(b"\\\\"))

    text = stream.read(CHUNK_BYTES)
    while len(text) < LONGEST_ROW and len(text.splitlines()) <= n_skipped and (more := stream.read(CHUNK_BYTES)):
        text += more
    text = b"".join(text.removeprefix(b"\xef\xbb\xbf").splitlines(keepends=True)[n_skipped:])
    while more := stream.read(max(CHUNK_BYTES, len(text))):
        text += more
        found = whole_rows.match(text)
        assert found  # it can be empty
        yield quoted_field.sub(standard, found[0])
        text = text[found.end() :]
        if len(text) > LONGEST_ROW:
            raise pa.ArrowInvalid("a row straddles two block boundaries")  # as Arrow's own reader says it
    yield quoted_field.sub(standard, text)
