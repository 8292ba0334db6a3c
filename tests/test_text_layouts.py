"""Text whose header, quotes, labels or cells can be misread, and `Csv`, which settles what cannot be guessed."""

import csv
import json

import numpy as np
import pytest
from support import INPUTS, cli, lib, outside

import cl_fast
from cl_fast import Csv, InputError
from cl_fast._read.arrow import quoting
from cl_fast._synthetic import planted, planted_features, planted_tags

LABELS, PROBS, _ = planted(300, 3, np.float64)
EXPECTED = cl_fast.audit(LABELS, PROBS).mask
FEATURE_LABELS, FEATURES, _ = planted_features(400, 8, 3)


@pytest.fixture
def write(tmp_path):
    def write(rows, header=None, name="a.csv", delimiter=","):
        lines = [delimiter.join(map(str, row)) for row in rows]
        (tmp_path / name).write_text("\n".join([header, *lines] if header else lines) + "\n")
        return tmp_path / name

    return write


def scored(*columns):
    return [[*cells, *probs] for *cells, probs in zip(*columns, PROBS.tolist(), strict=True)]


def renamed(labels, name, row=0):
    """Names for the classes, with this one for the class of a row."""
    names = ["ant", "bee", "cat"]
    names[labels[row]] = name
    return names


@pytest.mark.parametrize("name", ["target", "image", "file", "name", "label"])
def test_a_first_label_that_is_named_like_a_heading(name, write):
    names = renamed(LABELS, name)
    rows = scored(np.array(names)[LABELS])
    for header in (None, f"{name},p0,p1,p2", "# y,p0,p1,p2", f"{name},0,1,2"):
        result = cl_fast.audit(write(rows, header), class_names=names)
        assert np.array_equal(result.mask, EXPECTED)


def test_a_bad_cell_does_not_make_the_first_row_a_header(write):
    names = renamed(LABELS, "target")
    rows = scored(np.array(names)[LABELS])
    rows[0][1] = "#DIV/0!"
    with pytest.raises(InputError, match="'#DIV/0!', which is not a number"):
        cl_fast.audit(write(rows), class_names=names)


def test_the_shared_file_without_a_header():
    folder = outside(INPUTS / "header-or-row")
    result = cl_fast.audit(folder / "scored.csv", class_names=folder / "names.txt")
    assert np.array_equal(result.mask, np.load(folder / "expected_mask.npy"))


def test_a_line_that_could_be_either_is_asked_about(write):
    names = renamed(LABELS, "target")
    path = write(zip(np.array(names)[LABELS], (f"text {row}" for row in range(300)), strict=True))
    with pytest.raises(InputError, match=r"Line 1 .* header or a row.*Csv\(path, header=False\)"):
        cl_fast.audit(path, PROBS, class_names=names)
    result = cl_fast.audit(Csv(path, header=False), PROBS, class_names=names, label_col="0")
    assert np.array_equal(result.mask, EXPECTED)
    np.save(probs := path.with_name("p.npy"), PROBS)
    path.with_name("names.txt").write_text("\n".join(names))
    arguments = "audit", "--labels", path, "--probs", probs, "--class-names", path.with_name("names.txt")
    assert "Pass --header or --no-header" in cli(*arguments, code=2).stderr
    out = path.with_name("out")
    assert f"{EXPECTED.sum()} of 300" in cli(*arguments, "--no-header", "--label-col", "0", "--out", out).stdout
    cli("clean", out, "--data", path, "--no-header", "--label-col", "0", "--out", path.with_name("cleaned"))
    assert len((path.with_name("cleaned") / "a.csv").read_text().splitlines()) == 300 - EXPECTED.sum()


def test_csv_overrides_each_guess(write):
    rows = [[str(cell).replace(".", ",") for cell in row] for row in scored(LABELS)]
    path = write(rows, 'label:"and so:on\n\n1:2:3:4', delimiter=":")
    options = {"delimiter": ":", "skip_rows": 3, "header": False, "decimal": ","}
    result = cl_fast.audit(Csv(path, **options), label_col="0")
    assert np.array_equal(result.mask, EXPECTED)
    assert "from line 4" in str(result)
    with_header = Csv(path, **options | {"skip_rows": 2, "header": True})
    assert np.array_equal(cl_fast.audit(with_header, label_col="1", class_names=[0, 1, 2]).mask, EXPECTED)


@pytest.mark.parametrize("options", [{"delimiter": "::"}, {"header": 0}, {"skip_rows": -1}, {"decimal": ";"}])
def test_csv_refuses_other_values(options):
    with pytest.raises(InputError, match="not valid"):
        Csv("a.csv", **options)


def test_labels_and_ids_are_no_decimal_numbers(write, tmp_path):
    names = ["2,15", "0,13", "7"]
    ids = [f"{row},5" for row in range(300)]
    path = write(zip(ids, np.array(names)[LABELS], strict=True), "id;label", delimiter=";")
    result = cl_fast.audit(path, PROBS, class_names=names, id_col="id")
    assert np.array_equal(result.mask, EXPECTED)
    assert result.issues["id"].to_pylist() == [ids[row] for row in result.issues["row"].to_pylist()]
    cl_fast.clean(path, result, tmp_path / "out", action="relabel")
    assert {line.split(";")[1] for line in (tmp_path / "out/a.csv").read_text().splitlines()[1:]} == set(names)


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_an_annotated_copy_is_read_as_its_source_was(options, tmp_path):
    pandas = lib("pandas")
    pandas.DataFrame(PROBS).add_prefix("p").assign(label=LABELS).to_csv(tmp_path / "a.csv", index=False, **options)
    cl_fast.clean(tmp_path / "a.csv", cl_fast.audit(tmp_path / "a.csv"), tmp_path / "out", action="annotate")
    assert pandas.read_csv(tmp_path / "out/a.csv", **options)["sample_weight"].dtype == float
    assert np.array_equal(cl_fast.audit(tmp_path / "out/a.csv").mask, EXPECTED)


def test_a_comma_that_may_mark_thousands_is_asked_about(write):
    rows = [
        [label, f'"{1500 + 300 * a:,.0f}"', round(9 * b)]
        for label, (a, b) in zip(FEATURE_LABELS, FEATURES[:, :2], strict=True)
    ]
    with pytest.raises(InputError, match=r'not a number.*decimal=","'):
        cl_fast.audit(write(rows, "label,x0,x1"), features_col="x*")


@pytest.mark.parametrize("name", ["None", "NA", "null"])
@pytest.mark.parametrize("ignore_label", [(), "?"])
def test_a_class_that_is_named_like_a_null(name, ignore_label, write):
    names = sorted([name, "ant", "bee"])
    path = write(enumerate(np.array(names)[FEATURE_LABELS]), "id,label")
    result = cl_fast.audit(path, features=FEATURES, ignore_label=ignore_label)
    assert (result.class_names, result.n_unlabelled) == (names, 0)
    assert f"{name!r} is read as a class" in str(result)
    ignored = cl_fast.audit(path, features=FEATURES, ignore_label=name)
    assert ignored.n_unlabelled == np.count_nonzero(names.index(name) == FEATURE_LABELS)
    path = write(scored(np.array(names)[LABELS]), "label,p0,p1,p2")
    assert np.array_equal(cl_fast.audit(path, class_names="sorted", ignore_label=ignore_label).mask, EXPECTED)


def test_among_numbers_na_is_a_null(write):
    path = write(enumerate(["NA", *FEATURE_LABELS[1:]]), "id,label")
    assert cl_fast.audit(path, features=FEATURES, ignore_label=None).n_unlabelled == 1


@pytest.mark.parametrize("options", [{}, {"features_col": "embedding"}])
def test_embeddings_as_text(options):
    folder = outside(INPUTS / "embeddings-as-text")
    result = cl_fast.audit(features=folder / "reviews.csv", label_col="stars", **options)
    expected = cl_fast.audit(folder / "reviews.csv", features=folder / "embeddings.npy", label_col="stars")
    assert np.array_equal(result.mask, expected.mask)


@pytest.mark.parametrize(
    "spell",
    [np.ndarray.tolist, list, tuple, lambda row: [row.tolist()], lambda row: np.array2string(row, 9, precision=17)],
)
def test_probabilities_as_text(spell, write, tmp_path):
    path = write(zip(LABELS, (f'"{spell(row)}"' for row in PROBS), strict=True), "label,probs")
    result = cl_fast.audit(path, show_cols="probs")
    assert np.array_equal(result.mask, EXPECTED)
    assert cl_fast.clean(path, result, tmp_path / "out").n_dropped == EXPECTED.sum()
    path.write_text(path.read_text().removeprefix("label,probs\n"))
    assert np.array_equal(cl_fast.audit(path).mask, EXPECTED)


def test_lists_of_tags_as_text(write, tmp_path):
    tags, probs, _ = planted_tags(300, 6)
    path = write(((row, f'"{np.flatnonzero(each).tolist()}"') for row, each in enumerate(tags)), "id,tags")
    result = cl_fast.audit(path, probs, task="multilabel")
    assert np.array_equal(result.mask, cl_fast.audit(tags, probs, task="multilabel").mask)
    assert cl_fast.clean(path, result, tmp_path / "out").n_dropped == result.mask.any(axis=1).sum()


def test_a_count_is_not_taken_for_the_features_and_messages_are_short(write):
    path = write(((label, 7 * label, "0.5 " * 9000) for label in FEATURE_LABELS[:20]), "label,n_words,embedding")
    with pytest.raises(InputError, match="Pass features_col"):
        cl_fast.audit(None, features=path)
    with pytest.raises(InputError, match="not a number") as refusal:
        cl_fast.audit(path, features_col="embedding")
    assert len(str(refusal.value)) < 600


TEXTS = ['say "hi", ok', '5"', "c:\\dir\\", "a,b\\", 'a\\"b', '"', "x\ny", '"q" first', "plain"]


def as_spark_writes(text):
    needs_quotes = any(each in text for each in ',"\n')
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"')) if needs_quotes else text


def as_others_write(text):
    return '"{}"'.format(text.replace('"', '""'))


@pytest.mark.parametrize("n_plain", [0, 200])
@pytest.mark.parametrize(
    ("quote", "delimiter"), [(as_spark_writes, ","), (as_others_write, ", "), (as_others_write, ",")]
)
def test_quotes(quote, delimiter, n_plain, write, tmp_path, monkeypatch):
    """Also where the first lines show nothing of them."""
    monkeypatch.setattr(quoting, "CHUNK_BYTES", 300)
    names = ["ant", 'bee, "wild"', "cat"] if not n_plain else ["ant", "bee", "cat"]
    texts = ["plain"] * n_plain + [TEXTS[row % len(TEXTS)] for row in range(300 - n_plain)]
    cells = ([text if text.isalpha() else quote(text) for text in each] for each in (texts, np.array(names)[LABELS]))
    path = write(zip(range(300), *cells, strict=True), delimiter.join(["id", "text", "label"]), delimiter=delimiter)
    options = {"class_names": names, "show_cols": "text", "id_col": "id"}
    result = cl_fast.audit(path, PROBS, max_score=1, **options)
    assert result.issues.sort_by("row")["text"].to_pylist() == texts
    cl_fast.clean(path, cl_fast.audit(path, PROBS, **options), tmp_path / "out", action="relabel")
    again = cl_fast.audit(tmp_path / "out/a.csv", PROBS, max_score=1, **options).issues.sort_by("row")
    assert again["text"].to_pylist() == texts
    assert again["given_label"].to_pylist() == [names[each] for each in np.where(EXPECTED, PROBS.argmax(1), LABELS)]


def test_an_escaped_quote_at_the_end_of_a_field_joins_no_rows(write):
    texts = ['"5\\""' if row in (150, 160) else "plain" for row in range(300)]
    assert np.array_equal(cl_fast.audit(write(scored(texts, LABELS), "text,label,p0,p1,p2")).mask, EXPECTED)


def test_a_long_field_far_down(write, tmp_path):
    limit = csv.field_size_limit()
    texts = ["word " * 700_000 if row == 250 else "short" for row in range(300)]
    as_json = [
        [json.dumps({"text": text, "label": int(y), "p": p})]
        for text, y, p in zip(texts, LABELS, PROBS.tolist(), strict=True)
    ]
    for path in (write(as_json, name="a.jsonl"), write(scored(texts, LABELS), "text,label,p0,p1,p2")):
        result = cl_fast.audit(path, show_cols="text")
        assert np.array_equal(result.mask, EXPECTED)
    assert cl_fast.clean(path, result, tmp_path / "out").n_dropped == EXPECTED.sum()
    assert csv.field_size_limit() == limit


def test_a_row_past_the_limit_is_refused(write):
    texts = ["x" * (40 << 20) if row == 250 else "short" for row in range(300)]
    with pytest.raises(InputError, match="over 16 MB, the limit"):
        cl_fast.audit(write(scored(texts, LABELS), "text,label,p0,p1,p2"))


@pytest.mark.parametrize("first_id", [2**63 - 299, 2**63 + 1, 2**64 - 5, 2**100])
def test_large_ids_in_json_lines_are_exact(first_id, write):
    records = ({"id": first_id + row, "label": int(LABELS[row]), "note": "x" * 5000} for row in range(300))
    issues = cl_fast.audit(write(([json.dumps(each)] for each in records), name="a.jsonl"), PROBS, id_col="id").issues
    assert list(map(int, issues["id"].to_pylist())) == [first_id + row for row in issues["row"].to_pylist()]


def test_json_lines_with_nan_and_mixed_fields(write):
    probs = PROBS.copy()
    probs[7, 1] = np.nan
    records = (
        {"LABEL": int(LABELS[row]), "p": probs[row].tolist(), "meta": [1, "a", {}][row % 3]} for row in range(300)
    )
    path = write(([json.dumps(each)] for each in records), name="a.jsonl")
    with pytest.raises(InputError, match=r"1 row \(7;.*NaN"):
        cl_fast.audit(path, label_col="label")
    result = cl_fast.audit(path, label_col="label", on_invalid="skip")
    assert np.array_equal(result.mask, cl_fast.audit(LABELS, probs, on_invalid="skip").mask)


def test_the_case_of_a_column_does_not_count(write, tmp_path):
    path = write(scored(range(300), LABELS, ["x"] * 300), "ID,Kind,Text,P0,P1,P2")
    options = {"label_col": "kind", "id_col": "id", "show_cols": "text", "probs_col": ["p0", "p1", "p2"]}
    result = cl_fast.audit(path, **options)
    assert np.array_equal(result.mask, EXPECTED)
    assert cl_fast.clean(path, result, tmp_path / "out", label_col="kind").n_dropped == EXPECTED.sum()
    frame = lib("pandas").DataFrame({"label": LABELS, "LABEL": LABELS * 0, "p": list(PROBS)})
    assert np.array_equal(cl_fast.audit(frame, label_col="label").mask, EXPECTED)
