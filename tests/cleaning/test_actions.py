"""Cleaned copies of tables and arrays, against a naive edit of the whole table."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, cli, lib

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted_tags
from tests.cleaning.naive_edit import LABELS, NAMES, PROBS, RESULT, SUGGESTED, TABLE, WORDS, WORST, expected, files_in

pytestmark = pytest.mark.usefixtures("small_batches")

ACTIONS = ["keep", "drop", "relabel", "annotate"]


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


def test_a_frame_keeps_its_index(tmp_path):
    pandas = lib("pandas")
    frame = pandas.DataFrame(
        {"label": pandas.Categorical(WORDS)}, pandas.Index([f"k{row}" for row in range(1000)], name="key")
    )
    cl_fast.clean(frame, RESULT, tmp_path / "out", label_col="label")
    pandas.testing.assert_frame_equal(pandas.read_parquet(tmp_path / "out"), frame[~RESULT.mask])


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
