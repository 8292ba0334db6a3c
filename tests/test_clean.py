"""Cleaned copies, against a naive edit of the whole table."""

import gzip
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, cli, lib

import cl_fast
from cl_fast import InputError
from cl_fast._cleaning import arrays, parquet, plan_file
from cl_fast._cleaning import text as text_copy
from cl_fast._read.arrow.text import Dialect
from cl_fast._synthetic import planted, planted_tags

NAMES = ["cat", "a much longer dog", "fox"]
LABELS, PROBS, _ = planted(1000, 3)
WORDS = np.array(NAMES)[LABELS]
RESULT = cl_fast.audit(LABELS, PROBS, class_names=NAMES, ids=np.arange(1000) + 7, scores=True)
WORST, SUGGESTED = (RESULT.issues[name].to_pylist() for name in ("row", "suggested_label"))
SOUND = np.flatnonzero(~RESULT.mask)[:2].tolist()
OTHER = NAMES[LABELS[SOUND[0]] - 1]
ACTIONS = ["keep", "drop", "relabel", "annotate"]
TABLE = pa.table(
    {
        "id": np.arange(1000) + 7,
        "label": WORDS,
        "a.b": [[{"x": row}] for row in range(1000)],
        "when": pa.array(np.arange(1000), pa.timestamp("ms", "UTC")),
        "text": [None if row % 7 == 0 else f'"{row}",\n' for row in range(1000)],
    },
    metadata={"owner": "me"},
)


@pytest.fixture(autouse=True, scope="module")
def small_batches():
    monkeypatch = pytest.MonkeyPatch()
    monkeypatch.setattr(parquet, "BATCH_ROWS", 90)
    monkeypatch.setattr(text_copy, "CHUNK_ROWS", 70)
    monkeypatch.setattr(arrays, "BATCH_BYTES", 900)
    monkeypatch.setattr(plan_file, "WINDOW_BITS", 6)
    yield
    monkeypatch.undo()


@pytest.fixture
def decisions(tmp_path):
    lines = [f"{WORST[0]},keep", f"{WORST[1]},drop", f"{WORST[2]},relabel,{SUGGESTED[2]}"]
    lines += [f"{SOUND[0]},relabel,{OTHER}", f"{SOUND[1]},drop"]
    (tmp_path / "decisions.csv").write_text("\n".join(["row,verdict,label", *lines]))
    return tmp_path / "decisions.csv"


def expected(action):
    """Which rows stay, their labels and their flags, with the verdicts of `decisions`."""
    words, is_flagged = WORDS.copy(), RESULT.mask.copy()
    is_flagged[WORST[:3]] = False
    keep = ~is_flagged if action == "drop" else np.full(1000, True)
    keep[[WORST[1], SOUND[1]]] = False
    if action == "relabel":
        words[WORST[3:]] = SUGGESTED[3:]
    words[[WORST[2], SOUND[0]]] = SUGGESTED[2], OTHER
    return keep, words, is_flagged


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("action", ACTIONS)
def test_parquet_shards(action, decisions, tmp_path):
    names = ["year=1/part2.parquet", "year=1/part10.parquet", "year=2/empty.parquet", "year=2/rest.parquet"]
    for name, rows in zip(names, (TABLE[:300], TABLE[300:301], TABLE[:0], TABLE[301:]), strict=True):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(rows, tmp_path / "data" / name, compression="zstd")
    RESULT.save(tmp_path / "result")
    cleaned = cl_fast.clean(
        tmp_path / "data", tmp_path / "result", tmp_path / "out", action=action, decisions=decisions, id_col="id"
    )
    keep, words, is_flagged = expected(action)
    found = pa.concat_tables(pq.ParquetFile(tmp_path / "out" / name).read() for name in names)
    assert files_in(tmp_path / "out") == sorted(names)
    assert found.select(range(5)).equals(TABLE.set_column(1, "label", [words]).filter(keep))
    assert found.schema.metadata == TABLE.schema.metadata
    assert pq.read_metadata(tmp_path / "out" / names[0]).row_group(0).column(0).compression == "ZSTD"
    counts = cleaned.n_written, cleaned.n_relabelled, cleaned.n_flagged, cleaned.n_reviewed
    assert counts == (keep.sum(), (words != WORDS).sum(), is_flagged.sum(), 5)
    if action == "annotate":
        weights = RESULT.class_weights[[NAMES.index(word) for word in words]] * ~is_flagged
        suggested = dict(zip(WORST[3:], SUGGESTED[3:], strict=True))
        assert np.array_equal(found["is_label_issue"], is_flagged[keep])
        assert np.array_equal(found["label_score"], RESULT.scores[keep])
        assert np.array_equal(found["sample_weight"], weights[keep])
        assert found["suggested_label"].to_pylist() == [suggested.get(row) for row in np.flatnonzero(keep)]


def test_the_audits_own_verdicts_hold(decisions, tmp_path):
    cl_fast.audit(LABELS, PROBS, class_names=NAMES, decisions=decisions).save(tmp_path / "result")
    pq.write_table(TABLE, tmp_path / "a.parquet")
    printed = cli("clean", tmp_path / "result", "--data", tmp_path / "a.parquet", "--out", tmp_path / "out").stdout
    keep, words, is_flagged = expected("keep")
    assert pq.read_table(tmp_path / "out")["label"].to_pylist() == words[keep].tolist()
    assert f"{is_flagged.sum()} flagged rows were not reviewed" in printed
    assert f"Kept {keep.sum()} of 1,000 rows" in printed


@pytest.mark.parametrize(
    "kind",
    [
        pa.int8(),
        pa.uint64(),
        pa.float32(),
        pa.decimal128(3, 1),
        pa.large_string(),
        pa.binary(),
        pa.dictionary(pa.int8(), pa.string()),
    ],
    ids=str,
)
def test_new_labels_have_the_columns_type(kind, decisions, tmp_path):
    def column(words):
        is_number = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
        return pa.array([NAMES.index(word) if is_number else word for word in words.tolist()], kind)

    cl_fast.clean(pa.table({"label": column(WORDS)}), RESULT, tmp_path / "out", action="relabel", decisions=decisions)
    keep, words, _ = expected("relabel")
    found = pq.read_table(tmp_path / "out" / "data.parquet")["label"]
    assert (found.type, found.to_pylist()) == (kind, column(words[keep]).to_pylist())


TEXTS = {
    "a.csv": ("\ufeffid,label,zip,note\r\n", '{id},{word},007,"a ""b"",\r\nc"\r\n'),
    "b.csv.gz": ("Survey of May\nid;label;price\n", "{id};{number};1,50\n"),
    "c.tsv": ("id\tlabel\tnote\n", '{id}\t{number}.0\ta 5" disk\n'),
    "quotes.csv": ('"id","label","a","b"\n', '"{id}","{word}","",NA\n'),
    "spoken.tsv": ("label\ttext\r", '{word}\t"Hi" he said\r'),
    "commas.csv": ("id;label;price\n", "{id};{number},00;1,5\n"),
    "d.txt": ("", "my pictures/{id}.jpg {number}\n"),
    "zeros.csv": ("id,label\n", "{id},0{number}\n"),
    "spaces.csv": ("id, label, note\n", "{id}, {word}, x\n"),
    "e.txt": ("", "{word}\n"),
    "f.txt": ("# label\n", "{number}\n"),
}


@pytest.mark.parametrize("action", ["drop", "relabel"])
@pytest.mark.parametrize("name", TEXTS)
def test_text_is_copied_to_the_letter(name, action, decisions, tmp_path):
    (head, line), packed = TEXTS[name], name.endswith(".gz")

    def text(words, keep):
        rows = (
            line.format(id=row + 7, word=words[row], number=NAMES.index(words[row])) for row in np.flatnonzero(keep)
        )
        return (head + "".join(rows)).encode()

    (tmp_path / name).write_bytes((gzip.compress if packed else bytes)(text(WORDS, np.ones(1000))))
    result = cl_fast.audit(tmp_path / name, PROBS, class_names=NAMES)
    cl_fast.clean(tmp_path / name, result, tmp_path / "out", action=action, decisions=decisions)
    keep, words, _ = expected(action)
    assert (gzip.decompress if packed else bytes)((tmp_path / "out" / name).read_bytes()) == text(words, keep)


def test_annotated_csv_without_every_score(tmp_path):
    pyarrow.csv.write_csv(TABLE.select(["id", "label", "text"]), tmp_path / "a.csv")
    cl_fast.clean(
        tmp_path / "a.csv", cl_fast.audit(LABELS, PROBS, class_names=NAMES), tmp_path / "out", action="annotate"
    )
    found = pyarrow.csv.read_csv(
        tmp_path / "out" / "a.csv", parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True)
    )
    assert np.array_equal(found["is_label_issue"], RESULT.mask)
    assert np.array_equal(found["label_score"], np.where(RESULT.mask, RESULT.scores, np.nan), equal_nan=True)
    assert found["text"].to_pylist() == TABLE["text"].fill_null("").to_pylist()


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("form", ["numbers", "words", "one-hot", "list"])
def test_arrays_keep_their_length(form, action, decisions, tmp_path):
    def array(words):
        numbers = np.array([NAMES.index(word) for word in words], np.int16)
        return {"numbers": numbers, "one-hot": np.eye(3, dtype=np.float32)[numbers]}.get(form, words)

    for index, shard in enumerate(np.array_split(array(WORDS), 3)):
        np.save(tmp_path / f"labels-{index}.npy", shard)
    data = WORDS.tolist() if form == "list" else tmp_path / "labels-*.npy"
    cl_fast.clean(data, RESULT, tmp_path / "out", action=action, decisions=decisions)
    keep, words, is_flagged = expected(action)
    np.testing.assert_array_equal(np.load(tmp_path / "out" / "labels.npy"), array(words), strict=True)
    assert np.array_equal(np.load(tmp_path / "out" / "keep.npy"), keep)
    if action == "annotate":
        assert np.array_equal(np.load(tmp_path / "out" / "suggested_label.npy") != "", is_flagged)
        assert np.array_equal(np.load(tmp_path / "out" / "sample_weight.npy") > 0, keep & ~is_flagged)


def test_unlabelled_and_skipped_rows_stay(tmp_path):
    labels, probs = pa.array(LABELS, mask=np.arange(1000) % 9 == 0), PROBS.copy()
    probs[1] = np.nan
    result = cl_fast.audit(labels, probs, ignore_label=None, on_invalid="skip")
    cl_fast.clean(pa.table({"label": labels}), result, tmp_path / "out")
    assert pq.read_table(tmp_path / "out")["label"].to_pylist() == labels.filter(~result.mask).to_pylist()


def test_a_first_line_without_a_label(tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"{label}\n" for label in [-1, *LABELS[1:]]))
    result = cl_fast.audit(tmp_path / "a.txt", PROBS, ignore_label=-1)
    cl_fast.clean(tmp_path / "a.txt", result, tmp_path / "out")
    assert np.array_equal(np.loadtxt(tmp_path / "out" / "a.txt"), np.loadtxt(tmp_path / "a.txt")[~result.mask])


def test_a_frame_keeps_its_index(tmp_path):
    pandas = lib("pandas")
    frame = pandas.DataFrame(
        {"label": pandas.Categorical(WORDS)}, pandas.Index([f"k{row}" for row in range(1000)], name="key")
    )
    cl_fast.clean(frame, RESULT, tmp_path / "out", label_col="label")
    pandas.testing.assert_frame_equal(pandas.read_parquet(tmp_path / "out"), frame[~RESULT.mask])


@given(
    st.lists(st.text('a,"\n\r #', max_size=6), min_size=1, max_size=30),
    st.integers(1, 40),
    st.sampled_from(["\n", "\r\n"]),
)
def test_rows_are_found_wherever_a_chunk_ends(cells, chunk_bytes, line_end):
    lines = [f'"{cell.replace(chr(34), 2 * chr(34))}",{at}{line_end}' for at, cell in enumerate(cells)]
    table = SimpleNamespace(dialect=Dialect(","), schema=pa.schema([("text", pa.string()), ("label", pa.string())]))
    with mock.patch.object(text_copy, "CHUNK_BYTES", chunk_bytes):
        chunks = list(text_copy.chunks_of(pa.BufferReader(line_end.join(lines).encode()), b"", table, "label"))
    assert [bytes(text[row["start"] : row["next"]]).decode() for text, rows in chunks for row in rows] == lines
    labels = [int(bytes(text[row["label_start"] : row["label_stop"]])) for text, rows in chunks for row in rows]
    assert labels == list(range(len(cells)))


def test_ids_that_pandas_keeps_as_a_range(tmp_path):
    pandas = lib("pandas")
    frame = pandas.DataFrame({"label": LABELS}, pandas.RangeIndex(5000, 6000, name="key"))
    frame.to_parquet(tmp_path / "a.parquet")
    cl_fast.clean(tmp_path / "a.parquet", RESULT, tmp_path / "out")
    assert pandas.read_parquet(tmp_path / "out").index.tolist() == frame.index[~RESULT.mask].tolist()


@pytest.mark.parametrize(("time", "unit"), [(253402214400 * 10**6, "us"), (10**18 + 1, "ns")])
def test_sparks_times(time, unit, tmp_path):
    table = pa.table({"label": LABELS, "until": pa.array([time] * 1000, pa.timestamp(unit))})
    pq.write_table(table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    cl_fast.clean(tmp_path / "a.parquet", RESULT, tmp_path / "out")
    file = pq.ParquetFile(tmp_path / "out" / "a.parquet", coerce_int96_timestamp_unit=unit)
    assert file.read().equals(table.filter(~RESULT.mask))
    assert file.schema.column(1).physical_type == "INT96"


def test_the_views_that_polars_writes(tmp_path):
    polars = lib("polars")
    frame = polars.DataFrame(
        {"label": polars.Series(WORDS, dtype=polars.Enum(NAMES)), "text": WORDS, "words": [["a"]] * 1000}
    )
    frame.write_ipc(tmp_path / "a.arrow")
    cl_fast.clean(tmp_path / "a.arrow", RESULT, tmp_path / "out", label_col="label")
    assert pq.read_table(tmp_path / "out").to_pylist() == frame.filter(~RESULT.mask).to_dicts()


def one_label_changed():
    words = WORDS.copy()
    words[SOUND[0]] = OTHER
    return TABLE.set_column(1, "label", [words])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (TABLE[1:], {}, "999 rows"),
        (TABLE.drop_columns("id").take(np.roll(np.arange(1000), 1)), {}, "no longer has the label"),
        (TABLE.set_column(0, "id", [np.arange(1000)]), {"id_col": "id"}, "has the id"),
        (one_label_changed(), {}, "rows have the label"),
        (TABLE, {"action": "delete"}, "action"),
        (TABLE, {"label_col": "nothing"}, "'nothing'"),
        (TABLE.append_column("label_score", [np.ones(1000)]), {"action": "annotate", "label_col": "label"}, "already"),
    ],
)
def test_a_refusal_leaves_nothing(data, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        cl_fast.clean(data, RESULT, tmp_path / "out", **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("data", ["data", "data/a.parquet", "data/*.parquet"])
def test_two_dots_after_a_link_lead_above_its_target(tmp_path, data):
    (tmp_path / "disk" / "runs").mkdir(parents=True)
    (tmp_path / "runs").symlink_to(tmp_path / "disk" / "runs")
    for folder, order in [(tmp_path / "disk", np.arange(1000)), (tmp_path, np.arange(1000)[::-1])]:
        (folder / "data").mkdir()
        pq.write_table(TABLE.take(order), folder / "data" / "a.parquet")
        np.save(folder / "probs.npy", PROBS[order])
    above = tmp_path / "runs" / ".."
    assert np.array_equal(cl_fast.audit(LABELS, above / "probs.npy").mask, RESULT.mask)
    cl_fast.clean(above / data, RESULT, above / "out")
    assert pq.read_table(tmp_path / "disk" / "out" / "a.parquet") == TABLE.filter(~RESULT.mask)


def test_the_input_is_never_written_to(tmp_path, monkeypatch):
    (data := tmp_path / "data").mkdir()
    pq.write_table(TABLE, data / "a.parquet")
    (tmp_path / "link").symlink_to(data)
    for out in (data, data / "a.parquet", data / "inner", tmp_path / "link" / "inner"):
        with pytest.raises(InputError, match=r"exists already|inside"):
            cl_fast.clean(data, RESULT, out)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(parquet.ParquetCopy, "write", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cl_fast.clean(data, RESULT, tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "link"]
    assert files_in(data) == ["a.parquet"]


def test_a_result_of_format_1(tmp_path):
    result = cl_fast.load(next((ROOT / "tests" / "saved" / "format-1").rglob("summary.json")).parent)
    labels = np.full(result.n_rows, -1)
    labels[result.issues["row"].to_numpy()] = [
        result.class_names.index(each) if result.class_names else each
        for each in result.issues["given_label"].to_pylist()
    ]
    missing = result.classes["size"].to_numpy() - np.bincount(labels[labels >= 0], minlength=result.n_classes)
    labels[np.flatnonzero(labels < 0)[: missing.sum()]] = np.repeat(np.arange(result.n_classes), missing)
    assert cl_fast.clean(labels, result, tmp_path / "out").n_dropped == result.n_issues


@pytest.mark.parametrize("task", ["multilabel", "tokens"])
def test_whole_rows_of_tags_and_sentences(task, tmp_path):
    if task == "tokens":
        labels, probs = LABELS.reshape(-1, 5).tolist(), PROBS.reshape(-1, 5, 3).tolist()
    else:
        tags, probs, _ = planted_tags(1000, 6)
        labels, probs = [np.flatnonzero(row).tolist() for row in tags], probs.tolist()
    table = pa.table({"labels": labels, "probs": probs})
    result = cl_fast.audit(table, task=task)
    is_flagged = result.mask.reshape(len(table), -1).any(axis=1)
    cl_fast.clean(table, result, tmp_path / "dropped")
    cl_fast.clean(table, result, tmp_path / "marked", action="annotate")
    assert pq.read_table(tmp_path / "dropped").to_pylist() == table.filter(~is_flagged).to_pylist()
    assert np.array_equal(pq.read_table(tmp_path / "marked")["is_label_issue"], is_flagged)
    assert cl_fast.clean(labels, result, tmp_path / "lists").n_dropped == is_flagged.sum()
    with pytest.raises(InputError, match="not the data"):
        cl_fast.clean(table.take(np.arange(len(table))[::-1]), result, tmp_path / "out")
    with pytest.raises(InputError, match="dropped or annotated"):
        cl_fast.clean(table, result, tmp_path / "out", action="relabel")


def test_masks_are_refused(tmp_path):
    masks, probs = LABELS.reshape(10, 10, 10), np.moveaxis(PROBS.reshape(10, 10, 10, 3), 3, 1)
    with pytest.raises(InputError, match="Masks cannot"):
        cl_fast.clean(masks, cl_fast.audit(masks, probs, task="segmentation"), tmp_path / "out")
