"""Tags, tokens and pixels on Dask and Spark give what they give on one machine."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import Sentences, assert_same, assert_same_estimates, lib, write_images

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted, planted_images, planted_tags
from tests.engines.files import saved_in_order

DATA = Sentences(150)
TAGS, TAG_PROBS, _ = planted_tags(700, 3, noise=0.2)
TAG_PROBS = np.round(TAG_PROBS * 16) / 16
NAMES = ["sun", "rain", "fog"]
TAG_TABLE = pa.table(
    {"tags": [[NAMES[tag] for tag in np.flatnonzero(row)] for row in TAGS], "probs": list(TAG_PROBS), "key": range(700)}
)
MASKS, PIXEL_PROBS, _ = planted_images(5, 4, 24, 40)


def saved(folder, **arrays):
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [folder / f"{name}.npy" for name in arrays]


def flat_tokens(folder):
    labels, probs, lengths, words = saved(folder, a=DATA.labels, b=DATA.probs, c=DATA.lengths, d=DATA.words)
    return (labels, probs), {"task": "tokens", "lengths": lengths, "words": words}


def tag_table(folder):
    pq.write_table(TAG_TABLE, folder / "tags.parquet", row_group_size=90)
    return [folder / "tags.parquet"], {"task": "multilabel", "class_names": NAMES, "id_col": "key"}


FILES = {
    "multi-hot": lambda folder: (saved(folder, a=TAGS, b=TAG_PROBS), {"task": "multilabel"}),
    "tag lists": tag_table,
    "flat tokens": flat_tokens,
    "nested tokens": lambda folder: ([DATA.write_shards(folder)], {"task": "tokens", "id_col": "key"}),
    "a stack": lambda folder: (saved(folder, a=MASKS, b=PIXEL_PROBS), {"task": "segmentation"}),
    "a file each": lambda folder: (write_images(folder)[2], {"task": "segmentation"}),
}


def same_values(ours, theirs):
    return all(np.array_equal(mine, other, equal_nan=True) for mine, other in zip(ours, theirs, strict=True))


def assert_same_on_dask(result, expected, folder):
    assert_same_estimates(result, expected)
    for name in ("mask", "scores"):
        lazy = getattr(result, name)
        assert same_values(
            lazy.compute() if hasattr(lazy, "compute") else map(np.asarray, lazy), getattr(expected, name)
        )
    assert result.issues.compute().to_dict("list") == expected.issues.to_pydict()
    result.save(folder / "out")
    loaded = cl_fast.load(folder / "out")
    assert loaded.issues.to_pydict() == expected.issues.to_pydict()
    assert same_values(loaded.mask, expected.mask)
    assert same_values(loaded.scores, expected.scores)


@pytest.fixture
def dask():
    with lib("dask").config.set(scheduler="synchronous", num_workers=3):
        yield lib("cl_fast.dask")


@pytest.mark.parametrize("form", FILES)
def test_files_on_dask(dask, tmp_path, form):
    arguments, options = FILES[form](tmp_path)
    expected = cl_fast.audit(*arguments, scores=True, **options)
    assert_same_on_dask(dask.audit(*arguments, scores=True, **options), expected, tmp_path)


COLLECTIONS = {
    "multi-hot": ((TAGS, TAG_PROBS), {"task": "multilabel"}),
    "tag lists": ((TAG_TABLE["tags"].to_pylist(), TAG_PROBS), {"task": "multilabel", "class_names": NAMES}),
    "tag table": ([TAG_TABLE], {"task": "multilabel", "class_names": NAMES, "id_col": "key"}),
    "flat tokens": (
        (DATA.labels, DATA.probs),
        {"task": "tokens", "lengths": DATA.lengths, "words": DATA.words, "ids": DATA.ids},
    ),
    "padded tokens": ((DATA.padded(DATA.labels), DATA.padded(DATA.probs)), {"task": "tokens"}),
    "nested tokens": ([DATA.table()], {"task": "tokens", "id_col": "key"}),
    "images": ((MASKS, PIXEL_PROBS), {"task": "segmentation", "ids": list("abcde")}),
}


@pytest.mark.parametrize("form", COLLECTIONS)
def test_collections_on_dask(dask, tmp_path, form):
    def lazily(value):
        if isinstance(value, pa.Table):
            with lib("dask").config.set({"dataframe.convert-string": False}):
                return lib("dask.dataframe").from_pandas(value.to_pandas(), npartitions=4)
        if isinstance(value, np.ndarray):
            return lib("dask.array").from_array(value, chunks=(len(value) // 3 + 1, *[3] * (value.ndim - 1)))
        return value

    arguments, options = COLLECTIONS[form]
    expected = cl_fast.audit(*arguments, scores=True, **options)
    assert_same_on_dask(dask.audit(*map(lazily, arguments), scores=True, **options), expected, tmp_path)


def test_dask_chunks_that_would_mislead_on_their_own(dask):
    lengths, labels, probs = np.array([0, 0, 19, 20, 1]), DATA.labels[:40], DATA.probs[:40]
    options = {"task": "tokens", "check_alignment": False}
    expected = cl_fast.audit(labels, probs, lengths=lengths, ids=np.arange(40), **options)
    chunked = lib("dask.array").from_array(probs, chunks=(39, -1))
    assert_same_estimates(dask.audit(labels, chunked, lengths=lengths, ids=np.arange(40), **options), expected)
    nested = {"labels": labels, "probs": pa.array(list(probs))}
    table = pa.table({name: pa.ListArray.from_arrays([0, *lengths.cumsum()], flat) for name, flat in nested.items()})
    frame = lib("dask.dataframe").from_pandas(table.to_pandas(types_mapper=lib("pandas").ArrowDtype), chunksize=2)
    assert_same_estimates(dask.audit(frame, **options), cl_fast.audit(table, **options))


def assert_same_on_spark(result, expected, folder):
    assert_same_estimates(result, expected)
    assert [row.asDict() for row in result.issues.collect()] == expected.issues.to_pylist()
    result.save(folder / "out")
    loaded = cl_fast.load(folder / "out")
    assert loaded.issues.to_pydict() == expected.issues.to_pydict()
    if expected.summary["task"] == "segmentation":
        assert_same(loaded, expected)
    if expected.summary["task"] == "multilabel":
        assert np.array_equal(loaded.scores["score"], expected.scores)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["tag lists", "flat tokens", "a file each"])
def test_files_on_spark(spark, tmp_path, form):
    arguments, options = FILES[form](tmp_path)
    options["scores"] = form == "tag lists"
    assert_same_on_spark(cl_fast.spark.audit(*arguments, **options), cl_fast.audit(*arguments, **options), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["tag table", "nested tokens"])
def test_dataframes_on_spark(spark, tmp_path, form):
    [table], options = COLLECTIONS[form]
    options = options | {"scores": form == "tag table"}
    df = spark.createDataFrame(table)
    df = df.limit(50).coalesce(1).union(df.offset(50).coalesce(1))
    result = cl_fast.spark.audit(df, **options)
    assert_same_on_spark(result, cl_fast.audit(table, **options), tmp_path)
    with pytest.raises(InputError, match="join `issues`"):
        result.annotate()
    with pytest.raises(InputError, match=f'task="{options["task"]}"'):
        cl_fast.spark.audit(df, label_col=table.column_names[0])
    with pytest.raises(InputError, match="pass paths"):
        cl_fast.spark.audit(df, task="segmentation")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_the_words_of_cut_documents(engine, tmp_path):
    labels, probs, _ = planted(1200, 4)
    paths = saved_in_order(
        tmp_path, np.where(np.arange(30) % 4 == 0, -100, labels.reshape(40, 30)), probs.reshape(40, 30, 4)
    )
    lines = (json.dumps({"tokens": [f"s{sentence}w{word}" for word in range(50)]}) for sentence in range(40))
    (tmp_path / "words.jsonl").write_text("\n".join(lines))
    engine.audit(*paths, task="tokens", words=tmp_path / "words.jsonl").save(tmp_path / "out")
    issues = cl_fast.load(tmp_path / "out").issues.to_pylist()
    assert issues
    assert all(each["word"] == f"s{each['sentence']}w{each['position'] - each['position'] // 4 - 1}" for each in issues)
