"""Files and objects as other tools write them."""

import gzip
import json
import shlex

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from cl_fast._storage.location import Location
from support import INPUTS, assert_same, cli, lib, outside

import cl_fast
from cl_fast import InputError
from cl_fast._synthetic import planted, planted_tags

NAMES = ["owl", "ant", "red fox", "bee"]
LABELS, PROBS, _ = planted(300, 4, np.float64)
PROBS = np.maximum(PROBS.round(4), 1e-4)
WORDS = [NAMES[label] for label in LABELS]
EXPECTED = cl_fast.audit(LABELS, PROBS, class_names=NAMES)
TOP = np.argsort(-PROBS, axis=1, kind="stable")[:, :2]
TOP_PROBS = np.take_along_axis(PROBS, TOP, axis=1)
TOP_MASK = cl_fast.audit(LABELS, TOP_PROBS, top_classes=TOP, n_classes=4).mask

L = "--labels labels.npy"
SAMPLES = [
    ("timm", f"{L} --probs separate.csv --probs-col prob_* --top-classes-col index_* --n-classes 4"),
    ("timm", f"{L} --probs named.parquet --top-classes-col label --class-names names.txt"),
    ("timm-top1", f"{L} --probs top1.csv --probs-col prob --top-classes-col index --n-classes 4"),
    ("spark-ml", "--probs part.parquet --label-col label --probs-col probability"),
    ("spark-ml", "--probs part.parquet"),
    (
        "label-score-pairs",
        "--probs bigquery.parquet --label-col kind --probs-col predicted_kind_probs --class-names names.txt",
    ),
    ("label-score-pairs", "--probs bigquery.parquet"),
    *(
        ("label-score-pairs", f"{L} --probs {name} --class-names names.txt")
        for name in ("pipeline.jsonl", "fasttext.txt")
    ),
    *(("text-matrices", f"{L} --probs {name}") for name in ("lightgbm.txt", "savetxt.txt", "probs.csv.gz")),
    ("text-matrices", "--labels words.txt --probs savetxt_header.csv"),
    ("imagenet-webvision", "--labels filelist.txt --probs probs.npy"),
    ("imagenet-webvision", f"{L} --probs probs.npy --class-names class_index.json"),
    ("imagenet-webvision", "--labels synsets.txt --probs probs.npy --class-names synset_mapping.txt"),
    ("imagenet-webvision", "--labels synsets.txt --probs probs.npy --class-names class_index.json"),
]


@pytest.mark.parametrize(("folder", "arguments"), SAMPLES)
def test_samples_of_real_tools(folder, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(outside(INPUTS / folder))
    cli("audit", *shlex.split(arguments), "--out", tmp_path)
    assert np.array_equal(cl_fast.load(tmp_path).mask, np.load("expected_mask.npy"))


def lines(rows, delimiter=",", spell=str):
    return "".join(delimiter.join(map(spell, row)) + "\n" for row in rows)


def with_commas(value):
    return str(value).replace(".", ",")


HEADER, BODY = lines([NAMES]), lines(PROBS)
MATRICES = {
    "no header": BODY,
    "tabs": lines(PROBS, "\t"),
    "aligned with spaces": lines(PROBS, "", "{:10.4f}".format),
    "spaces and a header": "p0 p1 p2 p3\n" + lines(PROBS, " "),
    "comments": f"# made by a model\n# {HEADER}{BODY}# the end\n",
    "decimal commas": lines([NAMES], ";") + lines(PROBS, ";", with_commas),
    "decimal commas and no header": lines(PROBS, ";", with_commas),
    "decimal commas between spaces": lines(PROBS, " ", with_commas),
    "quoted decimal commas": HEADER + lines(PROBS, ",", lambda value: f'"{with_commas(value)}"'),
    "a named delimiter": "sep=|\n" + lines([NAMES], "|") + lines(PROBS, "|"),
    "a title": f"Scores of May, second run\n\n{HEADER}{BODY}",
    "a padded title": f"Scores,,,\n,,,\n{HEADER}{BODY}",
    "a padded title and no header": f"Scores,,,\n{BODY}",
    "a delimiter at each end of line": (HEADER + BODY).replace("\n", ",\n"),
    "the same without a header": BODY.replace("\n", ",\n"),
    "ids that start like comments": lines([f"#{at}", *row] for at, row in enumerate(PROBS)),
    "blank lines": f"\n{HEADER}{lines(PROBS[:9])}\n   \n{lines(PROBS[9:])}\n\n",
    "empty rows at the end": f"{HEADER}{BODY},,,\n,,,\n",
    "text and ids": f"id,{HEADER[:-1]},note\n" + lines([at, *row, '"a, b"'] for at, row in enumerate(PROBS)),
    "paths and no header": lines([f"{at}.jpg", *row] for at, row in enumerate(PROBS)),
    "row names as R has them": HEADER + lines([f'"{at}"', *row] for at, row in enumerate(PROBS, 1)),
    "JSON objects": "".join(json.dumps(dict(zip(NAMES, row, strict=True))) + "\n" for row in PROBS.tolist()),
    "JSON arrays": "".join(json.dumps(row) + "\n\n" for row in PROBS.tolist()),
}


@pytest.mark.parametrize("form", MATRICES)
def test_matrices_in_text(form, tmp_path, shrink):
    shrink(120)
    (tmp_path / "probs.txt").write_text(MATRICES[form])
    (tmp_path / "probs.txt.gz").write_bytes(gzip.compress(MATRICES[form].replace("\n", "\r\n").encode("utf-8-sig")))
    for name in ("probs.txt", "probs.txt.gz"):
        assert np.array_equal(cl_fast.audit(LABELS, tmp_path / name, threads=1).mask, EXPECTED.mask)


def test_the_summary_says_what_was_read(tmp_path):
    (tmp_path / "probs.csv").write_text("Scores\n" + MATRICES["decimal commas"])
    cl_fast.audit(WORDS, tmp_path / "probs.csv").save(tmp_path / "out")
    expected = "Read: probabilities as text with fields between ';', a header, decimal commas, from line 3"
    assert expected in str(cl_fast.load(tmp_path / "out"))


def test_empty_rows_at_the_end_count_if_the_labels_have_them(tmp_path):
    (tmp_path / "probs.csv").write_text(f"{HEADER}{lines(PROBS[:-2])},,,\n,,,\n")
    assert cl_fast.audit(LABELS, tmp_path / "probs.csv", on_invalid="skip").n_skipped == 2
    (tmp_path / "labels.csv").write_text("label,note\n" + lines(zip(LABELS[:-1], WORDS, strict=False)) + ",\n")
    assert cl_fast.audit(tmp_path / "labels.csv", PROBS, ignore_label=None).n_unlabelled == 1


@pytest.mark.parametrize(
    "text",
    [
        lines(zip((f"train/my dog {at}.jpg" for at in range(300)), LABELS, strict=True), " "),
        lines(zip((f"{at}.jpg" for at in range(300)), LABELS, strict=True), ","),
        "text,label\n" + lines(zip((f'"line\n{at}"' for at in range(300)), WORDS, strict=True)),
        "Labels of May\nid;Label\n" + lines(enumerate(WORDS), ";"),
        "# label\n" + "\n".join(WORDS),
        "".join(json.dumps({"text": "a", "label": word}) + "\n" for word in WORDS),
    ],
)
def test_labels_in_text(text, tmp_path):
    (tmp_path / "labels.txt").write_text(text)
    result = cl_fast.audit(tmp_path / "labels.txt", PROBS, class_names=NAMES)
    assert np.array_equal(result.mask, EXPECTED.mask)
    if text.startswith("train/"):
        assert result.issues["id"].to_pylist() == [
            f"train/my dog {row}.jpg" for row in result.issues["row"].to_pylist()
        ]


SURE = np.where(PROBS[:, 0] > 0.5, 1.0, PROBS[:, 0].round(1))  # as a forest gives them
SPAM = (LABELS == 0).astype(int)


@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("score", [0.0, 1.0])
@pytest.mark.parametrize("names", [None, ["ham", "spam"]])
def test_a_sure_first_row_is_no_header(label, score, names, tmp_path):
    labels, scores = np.append(label, SPAM), np.append(score, SURE)
    (tmp_path / "all.csv").write_text(lines(zip(np.array(names or [0, 1])[labels], scores, strict=True)))
    result = cl_fast.audit(tmp_path / "all.csv", label_col="0", class_names=names)
    assert np.array_equal(result.mask, cl_fast.audit(labels, scores).mask)


def with_texts(texts, delimiter=",", header=("text", "label", *NAMES)):
    """`texts` has the odd ones, by row."""
    rows = ([texts.get(at, f"t{at}"), LABELS[at], *PROBS[at]] for at in range(300))
    return lines([header] * bool(header), delimiter) + lines(rows, delimiter)


WHOLE_FILES = {
    "colours between spaces": with_texts({0: "#ff0000", 200: "#tag"}, " ", ("text", "label", "a", "b", "c", "d")),
    "stray quotes between tabs": with_texts({150: '"Great film', 210: 'a 5" disk'}, "\t"),
    "a first row like a comment": with_texts({0: "# Heading"}, header=()),
    "a first row like a delimiter's name": with_texts({0: "sep=x"}, header=()),
    "numbers between spaces in a cell": "label,a,b,c,d,box\n"
    + lines([label, *row, "10 20 30 40"] for label, row in zip(LABELS, PROBS, strict=True)),
    "a long cell": with_texts({0: "word " * 40_000}),
    "a cell of many lines": with_texts({0: '"' + "a; b\n" * 150 + '"'}),
    "headings that are classes and labels": with_texts({}, header=("text", "label", *(f"class_{k}" for k in range(4)))),
    "R's table": '"label" "a" "b" "c" "d"\n' + with_texts({at: f'"row {at}"' for at in range(300)}, " ", ()),
}


@pytest.mark.parametrize("form", WHOLE_FILES)
def test_no_row_is_lost(form, tmp_path):
    (tmp_path / "all.txt").write_text(WHOLE_FILES[form])
    label_col = "1" if form.startswith("a first row") else None if form.startswith("headings") else "label"
    assert np.array_equal(cl_fast.audit(tmp_path / "all.txt", label_col=label_col).mask, EXPECTED.mask)


@pytest.mark.parametrize(
    ("header", "label_col"), [("id,animal,", "animal"), ("id,#stars,x", "#stars"), ("# of items,y,x", "y")]
)
def test_odd_headings(header, label_col, tmp_path):
    (tmp_path / "labels.csv").write_text(f"{header}\n" + lines([at, each, "check"] for at, each in enumerate(LABELS)))
    assert np.array_equal(cl_fast.audit(tmp_path / "labels.csv", PROBS, label_col=label_col).mask, EXPECTED.mask)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (with_texts({}, header=["text", "label", "p", "p", "p", "p"]), "'p'"),
        (with_texts({200: "# Title, more"}), "columns"),
    ],
    ids=["repeated headings", "a ragged row like a comment"],
)
def test_refused_whole_files(text, message, tmp_path):
    (tmp_path / "all.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        cl_fast.audit(tmp_path / "all.csv")


def test_one_column_of_decimal_commas(tmp_path):
    (tmp_path / "scores.csv").write_text("score\n" + lines(PROBS[:, :1], spell=with_commas))
    assert_same(cl_fast.audit(LABELS == 0, tmp_path / "scores.csv"), cl_fast.audit(LABELS == 0, PROBS[:, 0]))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", json.dumps(PROBS.tolist()), "lines=True"),
        ("a.json", json.dumps(PROBS.tolist(), indent=1), "lines=True"),
        ("a.txt", lines(PROBS[:200], " ") + "0.5 0.5\n" + lines(PROBS[201:], " "), "2 fields in row 200"),
        ("a.txt", lines(PROBS[:200], " ") + "0.5 0.5 x 0\n" + lines(PROBS[201:], " "), "'x'.*row 200"),
        ("a.csv", f"Title\n{HEADER}{lines(PROBS[:7])}0.5,oops,0,0\n{lines(PROBS[8:])}", "'oops'.*'ant' of row 7"),
        ("a.csv", lines([*row, row[0]] for row in PROBS), "do not sum to 1"),
        ("a.jsonl", MATRICES["JSON arrays"][:-9], "one JSON value in each line, but row 299"),
        ("a.txt", "__label__owl 0.9 __label__ant\n" * 300, "predict-prob"),
    ],
)
def test_text_that_is_refused(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        cl_fast.audit(LABELS, tmp_path / name)


@pytest.mark.parametrize("pattern", ["V{}", "{}_prob", "Class_{}", "p({})"])
def test_headings_that_count_from_one(pattern):
    table = pa.table({pattern.format(column + 1): PROBS[:, column] for column in (2, 0, 3, 1)})
    for labels in (LABELS, LABELS + 1, [pattern.format(label + 1) for label in LABELS]):
        assert np.array_equal(cl_fast.audit(labels, table).mask, EXPECTED.mask)
    with pytest.raises(InputError, match="could be the numbers in the headings"):
        cl_fast.audit(LABELS.clip(1, 3), table)


def test_headings_that_hold_other_numbers_or_are_the_labels():
    numbers = np.array([10, 2, 7, 30])
    assert np.array_equal(
        cl_fast.audit(numbers[LABELS], pa.table(list(PROBS.T), [f"p_{n}" for n in numbers])).mask, EXPECTED.mask
    )
    table = pa.table(list(PROBS.T), ["c0", "c1", "c2", "c3"])
    assert np.array_equal(cl_fast.audit([f"c{label}" for label in LABELS], table).mask, EXPECTED.mask)


def test_top_classes_by_name(tmp_path):
    named = np.array(NAMES)[TOP]
    assert np.array_equal(cl_fast.audit(WORDS, TOP_PROBS, top_classes=named, class_names=NAMES).mask, TOP_MASK)
    rows = ([word, *classes, *probs] for word, classes, probs in zip(WORDS, named, TOP_PROBS, strict=True))
    (tmp_path / "top.csv").write_text("label,top1,top2,score1,score2\n" + lines(rows))
    result = cl_fast.audit(tmp_path / "top.csv", top_classes_col="top?", class_names=NAMES)
    assert np.array_equal(result.mask, TOP_MASK)
    with pytest.raises(InputError, match="class_names"):
        cl_fast.audit(LABELS, TOP_PROBS, top_classes=named, class_names=list("abcd"))


def pairs(classes, probs, names=NAMES):
    return [
        [{"label": names[at], "score": prob} for at, prob in zip(*row, strict=True)]
        for row in zip(classes, probs.tolist(), strict=True)
    ]


def test_lists_of_labels_and_scores(tmp_path):
    order = np.argsort(-PROBS, axis=1)
    whole = pairs(order, np.take_along_axis(PROBS, order, axis=1))
    assert_same(cl_fast.audit(LABELS, whole, class_names=NAMES), EXPECTED)
    assert np.array_equal(cl_fast.audit(pa.table({"label": WORDS, "scores": whole})).mask, EXPECTED.mask)
    as_map = pa.array([[tuple(pair.values()) for pair in row] for row in whole], pa.map_(pa.string(), pa.float64()))
    assert_same(cl_fast.audit(pa.table({"label": WORDS, "scores": as_map}), class_names=NAMES), EXPECTED)
    numbered = pairs(order, np.take_along_axis(PROBS, order, axis=1), [f"LABEL_{at}" for at in range(4)])
    assert np.array_equal(cl_fast.audit(LABELS, numbered).mask, EXPECTED.mask)
    ragged = [[pair for pair in row if pair["score"] > 0.05] for row in whole]
    assert_same(
        cl_fast.audit(WORDS, ragged, class_names=NAMES),
        cl_fast.audit(LABELS, PROBS * (PROBS > 0.05), class_names=NAMES),
    )
    for labels, scores, names in ((LABELS, whole, None), (WORDS, ragged, None), (LABELS % 3, whole, NAMES[:3])):
        with pytest.raises(InputError, match="Pass class_names"):
            cl_fast.audit(labels, scores, class_names=names)


def test_pairs_for_tags():
    tags, probs, _ = planted_tags(300, 4, dtype=np.float64)
    result = cl_fast.audit(tags, pairs([range(4)] * 300, probs), task="multilabel", class_names=NAMES)
    assert np.array_equal(result.mask, cl_fast.audit(tags, probs, task="multilabel").mask)


@pytest.mark.parametrize("width", [4, 60])
@pytest.mark.parametrize("dense_every", [1, 3, 1000])
def test_spark_vectors(width, dense_every):
    probs = np.pad(PROBS * (PROBS > 0.01), [(0, 0), (0, width - 4)])

    def vector(at, row):
        if (at + 1) % dense_every == 0:
            return {"type": 1, "values": row}
        return {"type": 0, "size": width, "indices": np.flatnonzero(row), "values": row[row > 0]}

    kind = pa.struct(
        {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    )
    vectors = pa.array([*(vector(*each) for each in enumerate(probs)), None], kind)
    table = pa.table({"label": np.append(LABELS, 0.0), "probability": vectors})
    assert cl_fast.audit(table, on_invalid="skip").issues.equals(cl_fast.audit(LABELS, probs).issues)


def test_imagenet_names(tmp_path):
    index = {str(at): [f"n0000000{at}", name] for at, name in enumerate(["crane", "crane", "tench", "hen"])}
    (tmp_path / "index.json").write_text(json.dumps(index))
    synsets = [f"n0000000{label}" for label in LABELS]
    table = pa.table({f"n0000000{column}": PROBS[:, column] for column in (3, 1, 0, 2)})
    result = cl_fast.audit(synsets, table, class_names=tmp_path / "index.json")
    assert np.array_equal(result.mask, EXPECTED.mask)
    assert result.class_names[2] == "n00000002 tench"
    with pytest.raises(InputError, match="'crane'"):
        cl_fast.audit([index[str(label)][1] for label in LABELS], PROBS, class_names=tmp_path / "index.json")


def test_sorted_class_names(tmp_path):
    in_order = PROBS[:, np.argsort(NAMES)]
    (tmp_path / "labels.txt").write_text("\n".join(WORDS))
    for labels in (WORDS, tmp_path / "labels.txt"):
        assert np.array_equal(cl_fast.audit(labels, in_order, class_names="sorted").mask, EXPECTED.mask)
    with pytest.raises(InputError, match='class_names="sorted"'):
        cl_fast.audit(WORDS, in_order)
    with pytest.raises(InputError, match="3 distinct labels"):
        cl_fast.audit([word.replace("bee", "ant") for word in WORDS], in_order, class_names="sorted")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save, tmp_path, shrink):
    shrink(70)
    for probs in (PROBS, np.asfortranarray(PROBS)):
        save(tmp_path / "one.npz", probs)
        assert_same(cl_fast.audit(LABELS, tmp_path / "one.npz", class_names=NAMES, threads=1), EXPECTED)
    save(tmp_path / "two.npz", y=LABELS, p=PROBS)
    assert_same(
        cl_fast.audit(tmp_path / "two.npz", label_col="y", probs_col="p", class_names=NAMES, threads=1), EXPECTED
    )
    with pytest.raises(InputError, match=r"holds 2 arrays: it has 'y', 'p'.*probs_col"):
        cl_fast.audit(LABELS, tmp_path / "two.npz")
    save(tmp_path / "objects.npz", PROBS.astype(object))
    with pytest.raises(InputError, match="pickled"):
        cl_fast.audit(LABELS, tmp_path / "objects.npz")


def test_safetensors(tmp_path):
    save, narrow = lib("safetensors.numpy").save_file, PROBS.astype(lib("ml_dtypes").bfloat16)
    save({"labels": LABELS, "probs": PROBS}, tmp_path / "a.safetensors")
    save({"probs": narrow}, tmp_path / "b.safetensors")
    assert_same(
        cl_fast.audit(tmp_path / "a.safetensors", label_col="labels", probs_col="probs", class_names=NAMES), EXPECTED
    )
    assert_same(cl_fast.audit(LABELS, tmp_path / "b.safetensors"), cl_fast.audit(LABELS, narrow))
    (tmp_path / "b.safetensors").write_bytes((tmp_path / "b.safetensors").read_bytes()[:-5])
    with pytest.raises(InputError, match="as safetensors"):
        cl_fast.audit(LABELS, tmp_path / "b.safetensors")


def test_hugging_face_datasets(tmp_path):
    datasets = lib("datasets")
    whole = datasets.Dataset.from_dict({"text": WORDS, "label": LABELS, "probs": PROBS, "number": range(300)})
    whole = whole.cast_column("label", datasets.ClassLabel(names=NAMES))
    some = whole.shuffle(seed=0).filter(lambda row: row["number"] % 5)
    some.save_to_disk(tmp_path / "some")
    some.to_parquet(tmp_path / "some.parquet")
    rows = list(some["number"])
    expected = cl_fast.audit(LABELS[rows], PROBS[rows], class_names=NAMES)
    forms = [some], [some.with_format("numpy")], [tmp_path / "some"], [tmp_path / "some.parquet"]
    for arguments in (*forms, (some["label"], some["probs"]), (some["label"], PROBS[rows]), (some, PROBS[rows])):
        assert_same(cl_fast.audit(*arguments), expected)
    splits = datasets.DatasetDict(train=whole, test=some)
    splits.save_to_disk(tmp_path / "splits")
    for value, message in (
        (splits, "splits"),
        (tmp_path / "splits", "splits"),
        (whole.to_iterable_dataset(), "Iterable"),
    ):
        with pytest.raises(InputError, match=message):
            cl_fast.audit(value)


def test_urls(url, tmp_path):
    table = pa.table({"label": LABELS, "probs": list(PROBS)})
    np.save(tmp_path / "labels.npy", LABELS)
    np.savez(tmp_path / "probs.npz", PROBS)
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    (tmp_path / "my probs.csv.gz").write_bytes(gzip.compress(BODY.encode()))
    pyarrow.feather.write_feather(table, tmp_path / "whole.arrow")
    (tmp_path / "parts").mkdir()
    for shard in range(12):
        np.save(tmp_path / f"probs-{shard}.npy", PROBS[25 * shard : 25 * shard + 25])
        pq.write_table(table[25 * shard : 25 * shard + 25], tmp_path / "parts" / f"{shard}.parquet")
    bucket = Location.of(url(""))
    pyarrow.fs.copy_files(str(tmp_path), bucket.path, destination_filesystem=bucket.filesystem)
    forms = [["parts"], ["parts/*.parquet"], ["**/[0-9]*.parquet"], ["par*"], ["whole.arrow"]]
    for names in (*forms, *(["labels.npy", probs] for probs in ("probs-*.npy", "probs.npz", "my probs.csv.gz"))):
        assert_same(cl_fast.audit(*map(url, names), class_names=url("names.txt")), EXPECTED)
    printed = cli("audit", "--labels", url("labels.npy"), "--probs", url("missing-*.npy"), code=2).output
    assert "No file matches s3://" in printed
    assert "secret" not in printed


def test_file_urls(tmp_path):
    np.save(tmp_path / "my probs-0.npy", PROBS)
    assert_same(cl_fast.audit(LABELS, f"{tmp_path.as_uri()}/my probs-*.npy", class_names=NAMES), EXPECTED)
