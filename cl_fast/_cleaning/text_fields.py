"""Writes values as fields of a text file, so that whatever read its other fields reads these too."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from .._errors import InputError
from .._read.arrow.layouts import SPACES, WHOLE_LINE
from .._read.arrow.text import TextTable
from .job import Job


def _delimiter_of(table: TextTable, job: Job) -> str:
    """Return the delimiter of a file's copy. With a single column, only the file's name can tell it."""
    if table.dialect.delimiter != WHOLE_LINE:
        return table.dialect.delimiter
    if re.search(r"\.csv(\.\w+)?$", table.name, re.IGNORECASE):
        return ","
    return "\t" if job.action == "annotate" else WHOLE_LINE


def _has_decimal_commas(table: TextTable, job: Job) -> bool:
    """Return whether the numbers that are added to a file get decimal commas."""
    if not table.dialect.decimal_comma:
        return False
    if table.dialect.delimiter not in (",", WHOLE_LINE):
        return True
    # Between commas, a label or an id such as "2,15" is no sign of those.
    others = (field for field in table.schema if field.name not in (job.label_col, job.id_col))
    return any(pa.types.is_floating(field.type) for field in others)


class FieldWriter:
    """Turns values into fields with one file's delimiter, quotes and decimal sign."""

    def __init__(self, table: TextTable, job: Job) -> None:
        self.delimiter = _delimiter_of(table, job)
        self._name = table.name
        self._can_quote = table.dialect.quoted and self.delimiter != SPACES
        self._quoting = table.dialect.quoting
        self._has_decimal_commas = _has_decimal_commas(table, job)

    def _quoted(self, texts: pa.Array, always: bool) -> pa.Array:
        """Put quotes around the texts that need them, or around all. Refuse such a text if the file has no quotes."""
        breaks = r"\s" if self.delimiter == SPACES else rf"\x{ord(self.delimiter):02x}\r\n"
        if not self._can_quote:
            if unfit := texts.filter(pc.match_substring_regex(texts, f"[{breaks}]")).to_pylist():
                raise InputError(f"{self._name} has no quotes, so a field cannot hold {unfit[0]!r}. Save it as CSV.")
            return texts
        if self._quoting.has_backslashes:
            escaped = pc.replace_substring(pc.replace_substring(texts, "\\", "\\\\"), '"', '\\"')
        else:
            escaped = pc.replace_substring(texts, '"', '""')
        quoted = pc.binary_join_element_wise('"', escaped, '"', "")
        if always:
            return quoted
        needs_quotes = pc.match_substring_regex(texts, f'[{breaks}"]')
        return pc.if_else(needs_quotes, quoted, texts)

    def of_labels(self, labels: pa.Array, were_quoted: bool) -> pa.Array:
        """Return the fields for labels, in place of ones that were in quotes or were not."""
        if self._quoting.has_spaces:  # those before the old field stay
            labels = pc.utf8_ltrim(labels, " ")
        return self._quoted(labels, always=were_quoted)

    def of_added(self, values: pa.Array) -> pa.Array:
        """Return the fields for the values of an added column."""
        if pa.types.is_string(values.type):
            return self._quoted(values, always=False)
        texts = values.cast(pa.string())
        if self._has_decimal_commas:
            return self._quoted(pc.replace_substring(texts, ".", ","), always=False)
        return texts
