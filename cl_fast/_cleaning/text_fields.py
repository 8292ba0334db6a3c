"""Writes values as fields of a text file, so that whatever read its other fields reads these too."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from .._errors import InputError
from .._read.arrow.text import SPACES, WHOLE_LINE, TextTable, open_stream
from .._read.files import File
from .job import Job

SAMPLE_BYTES = 1 << 16
_NO_THOUSANDS = re.compile(rb"(?<![0-9,.])(?:0,[0-9]+|[0-9]+,(?:[0-9]{1,2}|[0-9]{4,}))(?![0-9,])")


def _delimiter_of(table: TextTable, job: Job) -> str:
    """Return the delimiter of a file's copy. With a single column, only the file's name can tell it."""
    if table.dialect.delimiter != WHOLE_LINE:
        return table.dialect.delimiter
    if re.search(r"\.csv(\.\w+)?$", table.name, re.IGNORECASE):
        return ","
    return "\t" if job.action == "annotate" else WHOLE_LINE


def _has_decimal_commas(table: TextTable) -> bool:
    """Whether the commas in a file's numbers are decimal ones. In "1,443" one can also mark the thousands."""
    dialect = table.dialect
    if not dialect.decimal_comma or dialect.delimiter in (",", WHOLE_LINE):
        return False
    if dialect.delimiter == ";":
        return True
    with open_stream(File.of(table.stamp)) as stream:
        return bool(_NO_THOUSANDS.search(stream.read(SAMPLE_BYTES)))


def _with_decimal_commas(texts: pa.Array) -> pa.Array:
    return pc.replace_substring(texts, ".", ",")


class FieldWriter:
    def __init__(self, table: TextTable, job: Job) -> None:
        self.delimiter = _delimiter_of(table, job)
        self._name = table.name
        self._can_quote = table.dialect.quoted and self.delimiter != SPACES
        self._has_decimal_commas = _has_decimal_commas(table)
        # The reader has turned the commas in such labels into points.
        is_number = table.n_rows and not pa.types.is_string(table.schema.field(job.label_col).type)
        self._labels_have_commas = bool(table.dialect.decimal_comma and is_number)

    def _quoted(self, texts: pa.Array, always: bool) -> pa.Array:
        breaks = r"\s" if self.delimiter == SPACES else rf"\x{ord(self.delimiter):02x}\r\n"
        if not self._can_quote:
            if unfit := texts.filter(pc.match_substring_regex(texts, f"[{breaks}]")).to_pylist():
                raise InputError(f"{self._name} has no quotes, so a field cannot hold {unfit[0]!r}. Save it as CSV.")
            return texts
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        return quoted if always else pc.if_else(pc.match_substring_regex(texts, f'[{breaks}"]'), quoted, texts)

    def of_labels(self, labels: pa.Array, were_quoted: bool) -> pa.Array:
        """Return the fields for labels, in place of ones that were in quotes or were not."""
        return self._quoted(_with_decimal_commas(labels) if self._labels_have_commas else labels, were_quoted)

    def of_added(self, values: pa.Array) -> pa.Array:
        """Return the fields for the values of an added column."""
        if pa.types.is_string(values.type):
            return self._quoted(values, always=False)
        texts = values.cast(pa.string())
        return _with_decimal_commas(texts) if self._has_decimal_commas else texts
