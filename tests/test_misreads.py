"""Tables and folders that could be read as something they are not give the right result, or a refusal."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.feather
import pyarrow.fs
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from support import INPUTS, assert_same, lib, outside

import cl_fast
from cl_fast import InputError
from cl_fast._cli.commands import main
from cl_fast._synthetic import planted

N, NAMES = 1200, ["cat", "cow", "sea lion", "wildcat"]
LABELS, PROBS, _ = planted(N, 4, np.float64)
WORDS, IDS = np.array(NAMES)[LABELS], np.arange(N)
TABLE = pa.table({"label": LABELS, "probs": PROBS.tolist()})
SWAPPED = np.r_[:700, 701, 700, 702:N]


def clean(**options):
    return cl_fast.audit(LABELS, PROBS, **options)


@pytest.mark.parametrize(
    ("folder", "arguments", "refusal"),
    [
        ("ids-disagree", "--labels train.csv --probs oof.csv --label-col label --id-col image_id", "at row 110"),
        ("headings", "--probs prefixed.csv --label-col truth", None),
        ("headings", "--probs prefixed.csv --label-col truth --class-names names.txt", None),
        ("headings", "--probs plain.csv --label-col truth --class-names names.txt {each_column}", None),
        ("top1-score", "--labels labels.npy --probs pipeline.parquet", "never below 0.5"),
        ("swapped-rare", "--labels labels.npy --probs probs.npy", "misaligned"),
    ],
)
def test_files_of_other_tools(folder, arguments, refusal, tmp_path, monkeypatch):
    monkeypatch.chdir(outside(INPUTS / folder))
    each_column = " ".join(
        f"--probs-col {name}" for name in ["ash", "birch", "cedar", "elm", "fir", "hazel", "maple", "larch"]
    )
    done = CliRunner().invoke(main, ["audit", *arguments.format(each_column=each_column).split(), "--out", tmp_path])
    assert done.exit_code == (2 if refusal else 0), done.output
    assert (
        refusal in done.stderr
        if refusal
        else np.array_equal(np.load(tmp_path / "mask.npy"), np.load("expected_mask.npy"))
    )


@pytest.mark.parametrize("id_col", ["image_id", None])
def test_ids_are_compared_across_shards_and_formats(id_col, tmp_path, shrink):
    shrink(500)
    pyarrow.csv.write_csv(pa.table({"image_id": IDS, "label": LABELS}), tmp_path / "labels.csv")

    def audit(order, **options):
        table = pa.table({"image_id": IDS[order], "probs": PROBS[order].tolist()})
        for index, start in enumerate(range(0, N, 300)):
            pq.write_table(table[start : start + 300], tmp_path / f"{index}.parquet")
        return cl_fast.audit(tmp_path / "labels.csv", tmp_path, label_col="label", id_col=id_col, **options)

    assert np.array_equal(audit(IDS).mask, clean().mask)
    with pytest.raises(InputError, match=r"differ at row 700: 701 in .*2.parquet, its row 100 and '700'.*Join"):
        audit(SWAPPED)
    if id_col is None:
        assert audit(SWAPPED, check_alignment=False).n_rows == N


def test_ids_are_compared_wherever_they_are_named():
    labels, probs = pa.table({"k": IDS, "label": LABELS}), pa.table({"k": SWAPPED, "probs": PROBS.tolist()})
    for call in (cl_fast.filter.find_label_issues, cl_fast.rank.get_label_quality_scores):
        with pytest.raises(InputError, match="differ at row 700"):
            call(labels, probs, id_col="k")
    with pytest.raises(InputError, match="differ at row 700"):
        cl_fast.audit(LABELS, probs, ids=labels, id_col="k")


def test_named_pandas_indexes_are_compared():
    pandas = lib("pandas")
    labels, probs = pandas.Series(LABELS, IDS), pandas.DataFrame(PROBS, SWAPPED)
    assert_same(cl_fast.audit(labels, probs), clean())
    with pytest.raises(InputError, match="differ at row 700"):
        cl_fast.audit(labels.rename_axis("key"), probs.rename_axis("key"))


def test_shared_columns_that_are_no_ids_are_not_compared():
    labels = pa.table({"label": LABELS, "run_id": ["a"] * N, "class_name": WORDS})
    probs = pa.table({"probs": PROBS.tolist(), "run_id": ["b"] * N, "class_name": WORDS[::-1]})
    assert_same(cl_fast.audit(labels, probs, label_col="label"), clean())


@pytest.mark.parametrize("heading", ["{}", "p_{}", ".pred_{}", "P({})", "{}_score", "prob{}"])
@pytest.mark.parametrize("spell", [str, lambda name: name.title().replace(" ", ".")])
def test_headings_are_matched_by_name(heading, spell):
    columns = {heading.format(spell(NAMES[index])): PROBS[:, index] for index in (3, 1, 0, 2)}
    table = pa.table({"truth": WORDS, **columns})
    for probs_col in (None, list(columns), heading.format("*")):
        result = cl_fast.audit(table, label_col="truth", probs_col=probs_col, class_names=NAMES)
        assert_same(result, clean(class_names=NAMES))
    if spell is str:
        assert cl_fast.audit(table).issues.equals(clean(class_names=NAMES).issues)


def test_headings_that_name_only_some_classes_are_refused():
    table = pa.table([*PROBS.T], ["p_cow", "p_cat", "p_seal", "p_wildcat"])
    with pytest.raises(InputError, match="'p_cow' is in the place of the class 'cat'"):
        cl_fast.audit(WORDS, table, class_names=NAMES)


def test_numbered_headings_that_are_listed_as_text_sorts_them():
    labels, probs, _ = planted(N, 12)
    table = pa.table([*probs.T], [f"p{index}" for index in range(12)])
    assert_same(cl_fast.audit(labels, table, probs_col=sorted(table.column_names)), cl_fast.audit(labels, probs))


def test_the_score_of_the_predicted_class_is_not_that_of_class_1():
    labels, probs, _ = planted(N, 2)
    table = pa.table({"truth": labels, "prediction": probs.argmax(axis=1), "score": probs.max(axis=1)})
    with pytest.raises(InputError, match="score of the class in 'prediction'"):
        cl_fast.audit(table, label_col="truth", probs_col="score")
    with pytest.raises(InputError, match="whichever class it predicted"):
        cl_fast.audit(labels, probs.max(axis=1))
    assert cl_fast.audit(
        table, label_col="truth", probs_col="score", top_classes_col="prediction", n_classes=2
    ).n_issues
    assert cl_fast.audit(table.set_column(2, "score", [probs[:, 1]]), label_col="truth").n_issues < N / 4


@pytest.mark.parametrize("name", ["predicted_class", "pred", "y_pred", "PredictedLabel", "prediction", "argmax"])
def test_predictions_are_not_taken_for_labels(name):
    table = TABLE.rename_columns([name, "probs"])
    with pytest.raises(InputError, match=r"model's predictions.*label_col"):
        cl_fast.audit(table)
    assert_same(cl_fast.audit(table, label_col=name), clean())


def test_the_summary_names_the_columns(tmp_path):
    cl_fast.audit(TABLE.append_column("path", [IDS]), id_col="path").save(tmp_path)
    result = cl_fast.load(tmp_path)
    assert result.summary["columns"] == {"labels": ["label"], "probs": ["probs"], "ids": ["path"]}
    assert "labels from 'label'; probabilities from 'probs'; ids from 'path'" in str(result)


def test_a_delta_table(tmp_path):
    deltalake = lib("deltalake")
    for _ in range(2):
        deltalake.write_deltalake(tmp_path / "t", TABLE, mode="overwrite")
    remote = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    listed = [tmp_path, tmp_path / "t", tmp_path / "t" / "*.parquet", ds.dataset(tmp_path / "t")]
    for source in (*listed, ds.dataset("t", filesystem=remote)):
        with pytest.raises(InputError, match=r"Delta.*to_pyarrow_dataset"):
            cl_fast.audit(source)
    table = deltalake.DeltaTable(tmp_path / "t")
    for source in (table.to_pyarrow_dataset(), table.file_uris()):
        assert_same(cl_fast.audit(source), clean())


def test_an_iceberg_table(tmp_path):
    for name in ("metadata", "data/day=1"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "metadata" / "00001-a.metadata.json").touch()
    pq.write_table(TABLE, tmp_path / "data" / "day=1" / "a.parquet")
    for source in (tmp_path, tmp_path / "data"):
        with pytest.raises(InputError, match="Iceberg"):
            cl_fast.audit(source)


def test_hugging_face_caches_are_passed_over(tmp_path):
    for name in ("data-00000-of-00001.arrow", "cache-5c1b7a.arrow"):
        pyarrow.feather.write_feather(TABLE, tmp_path / name)
    for source in (
        tmp_path,
        tmp_path / "*.arrow",
        ds.dataset(tmp_path, format="arrow"),
        tmp_path / "cache-5c1b7a.arrow",
    ):
        assert_same(cl_fast.audit(source), clean())


def test_fragments_that_cover_some_row_groups(tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet", row_group_size=200)
    whole = ds.dataset(tmp_path / "a.parquet")
    [file] = whole.get_fragments()
    fragments = [file.subset(row_group_ids=[4, 5]), file.subset(row_group_ids=[0, 2])]
    rows = np.r_[800:1200, :200, 400:600]
    result = cl_fast.audit(ds.FileSystemDataset(fragments, whole.schema, whole.format, whole.filesystem))
    assert_same(result, cl_fast.audit(LABELS[rows], PROBS[rows]))
