"""Finds and rewrites the quotes that Arrow does not know: Spark's, escaped by a backslash, and those after a space.

Arrow has an escape character, but would also take it out of fields without quotes, such as paths.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa

CHUNK_BYTES = 1 << 20
LONGEST_ROW = 1 << 24  # bytes
_OVERLAP_BYTES = 8  # on each side of a cut between chunks


class Quoting(NamedTuple):
    """How the quotes of a file differ from those of standard CSV."""

    has_backslashes: bool = False  # before the quotes within a field
    has_spaces: bool = False  # between a delimiter and a quote

    @classmethod
    def found_in(cls, chunks: Iterable[bytes], delimiters: str, may_have_spaces: bool = False) -> Quoting:
        """Look for what cannot occur in standard CSV, where a quote within a field is doubled."""
        ends = re.escape(delimiters).encode() + rb"\r\n"
        odd_backslashes = rb"\\(?<!\\\\)(?:\\\\)*"  # so the last is not itself escaped
        # Spark's: \" within a field, or \"" at its end.
        escaped = re.compile(rb'%b"(?:[^"%b]|"[%b])' % (odd_backslashes, ends, ends))
        # The standard's: \"" within a field, where the backslash is only text.
        doubled = re.compile(rb'%b""[^%b]' % (odd_backslashes, ends))
        # A quote that opens a field after a delimiter and a space.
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
        return cls(has_backslashes=has_escaped and not has_doubled, has_spaces=has_spaces)


def overlapping_chunks(stream: pa.NativeFile) -> Iterator[bytes]:
    """Yield a stream in chunks, and the few bytes around each cut as one more."""
    before = b""
    while chunk := stream.read(CHUNK_BYTES // 4):  # which stays in the cache
        yield before[-_OVERLAP_BYTES:] + chunk[:_OVERLAP_BYTES]
        yield chunk
        before = chunk


def _skip_lines(stream: pa.NativeFile, n_lines: int) -> bytes:
    """Read past the byte order mark and the first lines of a stream. Return what was read beyond them."""
    text = stream.read(CHUNK_BYTES)
    while len(text) < LONGEST_ROW and len(text.splitlines()) <= n_lines and (more := stream.read(CHUNK_BYTES)):
        text += more
    lines = text.removeprefix(BOM_UTF8).splitlines(keepends=True)
    return b"".join(lines[n_lines:])


def standard_chunks(stream: pa.NativeFile, quoting: Quoting, delimiter: str, n_skipped: int) -> Iterator[bytes]:
    """Yield whole rows as standard CSV, from below the first `n_skipped` lines."""
    between = re.escape(delimiter).encode()
    ends = between + rb"\r\n"
    opening = b' *"' if quoting.has_spaces else b'"'
    inside = rb'(?:[^"\\]++|\\.|"")*+' if quoting.has_backslashes else rb'(?:[^"]++|"")*+'
    # A field has a closed pair of quotes or opens none, and then runs to the next delimiter or the end of the line.
    field = rb'(?:%b%b"|(?!%b))[^%b]*+' % (opening, inside, opening, ends)
    whole_rows = re.compile(rb"(?:(?:%b%b)*+%b[\r\n])*+" % (field, between, field), re.S)
    quoted_field = re.compile(rb'(?<![^%b])%b(%b)"' % (ends, opening, inside), re.S)

    def standard(found: re.Match[bytes]) -> bytes:
        """Return a quoted field without the spaces before it, and with no escapes but doubled quotes."""
        content = found[1]
        if quoting.has_backslashes:
            between_backslashes = content.split(b"\\\\")
            content = b"\\".join(piece.replace(b'\\"', b'""') for piece in between_backslashes)
        return b'"%b"' % content

    text = _skip_lines(stream, n_skipped)
    while more := stream.read(max(CHUNK_BYTES, len(text))):
        text += more
        found = whole_rows.match(text)
        assert found  # it can be empty
        yield quoted_field.sub(standard, found[0])
        text = text[found.end() :]
        if len(text) > LONGEST_ROW:
            raise pa.ArrowInvalid("a row straddles two block boundaries")  # as Arrow's own reader says it
    yield quoted_field.sub(standard, text)
