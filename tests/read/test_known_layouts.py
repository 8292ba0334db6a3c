"""A text file's layout is guessed once, and can be saved and used again."""

import json
import shutil
from dataclasses import replace

import pytest

from cl_fast import Csv
from cl_fast._describe import files, formats
from cl_fast._describe.tabular import text
from cl_fast._read.arrow.layouts import KEY_BYTES, TextLayout

TEXTS = {
    "titled.csv": "A title\nlabel;p0;p1\n" + "cat;0,25;0,75\n" * 20,
    "lists.csv": "label,probs\n" + 'cat,"[0.25, 0.75]"\n' * 20,
    "escaped.csv": "text,label\n" + '"a \\"b\\" c",cat\n' * 20,
    "stray.tsv": "text\tlabel\n" + '"a\tcat\nb"\tdog\n' * 10,
    "files.txt": "a b/c.png 1\n" * 20,
    "fasttext.txt": "__label__cat 0.9 __label__dog 0.1\n" * 20,
    "nested.jsonl": '{"id": 9223372036854775808, "ok": true, "none": [], "top": [{"name": "a", "p": [[0.5]]}]}\n' * 20,
    "values.jsonl": "[0.25, 0.75]\n" * 20,
    "empty.csv": "",
}


def opened(path, known=formats.NO_LAYOUTS):
    [table] = formats.open_files(files.expand(path), str.isdecimal, known)
    return table


def cells(table):
    names = table.schema.names if table.n_rows else []
    return {name: [batch.to_pydict() for _, batch in table.batches([name], 0, 100)] for name in names}


@pytest.mark.parametrize("name", TEXTS)
def test_a_saved_layout_reads_a_copy_alike_without_a_guess(name, tmp_path, monkeypatch):
    (tmp_path / name).write_text(TEXTS[name])
    first = opened(tmp_path / name)
    layout = TextLayout.from_plain(json.loads(json.dumps(first.layout.plain, sort_keys=True)))
    assert layout == first.layout

    monkeypatch.setattr(text, "guess_layout", None)
    again = opened(shutil.copy(tmp_path / name, tmp_path / "copy"), {layout.file_key: layout})
    assert again.layout == layout
    assert again.n_rows == first.n_rows == (20 if TEXTS[name] else 0)
    assert cells(again) == cells(first)


def test_a_known_layout_gives_way_to_the_user_and_to_another_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(TEXTS["lists.csv"])
    layout = replace(opened(path).layout, id_column="label")
    known = {layout.file_key: layout}
    assert opened(Csv(path), known).id_column == "label"
    assert opened(Csv(path, delimiter=","), known).id_column is None
    path.write_text(TEXTS["lists.csv"].replace("cat", "dog"))
    assert opened(path, known).id_column is None


def test_rows_are_counted_anew_in_a_file_that_kept_its_key(tmp_path):
    path = tmp_path / "a.tsv"
    start = "id\tlabel\n" + "a\tb\n" * KEY_BYTES
    path.write_text(start + "abc\tdef\n")
    layout = opened(path).layout
    path.write_text(start + "a\tb\nc\td\n")
    table = opened(path, {layout.file_key: layout})
    assert (table.layout, table.n_rows) == (layout, KEY_BYTES + 2)
