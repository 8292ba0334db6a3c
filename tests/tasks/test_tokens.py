"""The tokens of sentences."""

import numpy as np
import oracle
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PAPER_METHODS, Sentences, assert_same, assert_same_estimates, cli, lib, load_real, shrunk

import cl_fast
from cl_fast import Ensemble, InputError

DATA = Sentences(120)


def audit(*arguments, **options):
    return cl_fast.audit(*arguments, task="tokens", **options)


@given(
    seed=st.integers(0, 2**32),
    n_sentences=st.sampled_from([2, 30, 200]),
    method=st.sampled_from([*PAPER_METHODS, "prune_by_count"]),
    block_rows=st.sampled_from([11, 150, 1 << 22]),
)
def test_flags_and_groups_equal_the_oracle(seed, n_sentences, method, block_rows):
    data = Sentences(n_sentences, seed)
    labels = np.where(np.random.default_rng(seed).random(len(data.labels)) < 0.2, -100, data.labels)
    labels[:2] = 0, 1
    with shrunk(block_rows):
        options = {"method": method, "check_alignment": False, "threads": 1}
        result = audit(labels, data.probs, lengths=data.lengths, words=data.words, ids=data.ids, **options)
    mask = oracle.flat_audit(labels, data.probs, method=method)
    assert np.array_equal(result.mask, mask)
    label_probs = map(oracle.label_probs, data.split(labels), data.split(data.probs), strict=True)
    expected = [
        (np.min(values, initial=np.inf), sentence, data.ids[sentence], flags.sum(), len(values))
        for sentence, (values, flags) in enumerate(zip(label_probs, data.split(mask), strict=True))
    ]
    groups = result.groups.select(["score", "group", "id", "issues", "size"]).to_pydict()
    groups["score"] = np.nan_to_num(groups["score"], nan=np.inf)
    assert list(zip(*groups.values(), strict=True)) == sorted(expected)
    for issue in result.issues.to_pylist():
        sentence = issue["sentence"]
        assert data.split(np.arange(len(mask)))[sentence][issue["position"]] == issue["row"]
        assert (issue["word"], issue["id"]) == (data.words[issue["row"]], data.ids[sentence])
    for example in result.output.highlights.examples:
        text = " ".join(example[part] for part in ("before", "word", "after"))
        assert text.split() == data.split(data.words)[example["sentence"]].tolist()


def test_every_form_gives_the_same(tmp_path, shrink):
    pd, expected = lib("pandas"), audit(DATA.labels, DATA.probs, lengths=DATA.lengths, words=DATA.words, ids=DATA.ids)
    shrink(200)
    labels, probs, words = map(DATA.split, (DATA.labels, DATA.probs, DATA.words))
    table, more = DATA.table(), {"ids": DATA.ids, "threads": 1}
    assert_same(audit(labels, probs, words=words, **more), expected)
    assert_same(audit(*([each.tolist() for each in form] for form in (labels, probs)), words=words, **more), expected)
    assert_same(audit(pd.Series(labels), pd.Series(probs), words=pd.Series(words), **more), expected)
    assert_same(audit(table["ner_tags"], table["probs"], words=table["tokens"], **more), expected)
    for whole in (
        table,
        table.to_pandas(),
        table.to_pandas().assign(probs=probs),
        lib("polars").from_arrow(table),
        DATA.write_shards(tmp_path),
    ):
        result = audit(whole, id_col="key", threads=1)
        assert result.issues.to_pydict() == expected.issues.to_pydict()
        assert_same_estimates(result, expected)
    flat = pa.table({"label": DATA.labels, "probs": list(DATA.probs), "word": DATA.words})
    assert_same(audit(flat, lengths=DATA.lengths, **more), expected)
    assert_same(audit(labels, Ensemble([probs, probs]), words=words, **more), expected)


def test_padded_logits_as_a_trainer_gives_them():
    logits = np.log(DATA.probs + 1e-3)
    flat = audit(DATA.labels, logits, lengths=DATA.lengths, words=DATA.words, logits=True, scores=True)
    labels, words = DATA.padded(DATA.labels), [each.tolist() for each in DATA.split(DATA.words)]
    result = audit(labels, DATA.padded(logits), logits=True, words=words, scores=True)
    assert np.array_equal(result.mask[labels != -100], flat.mask)
    assert np.array_equal(result.scores[labels != -100], flat.scores)
    assert result.mask.sum() == flat.n_issues
    assert result.issues.drop_columns("row").equals(flat.issues.drop_columns("row"))
    assert str(result.groups.to_pydict()) == str(flat.groups.to_pydict())
    assert str(result).splitlines()[0] == str(flat).splitlines()[0]
    # As a tokenizer leaves them: a mark at the start, and the data set's own words.
    marked = [
        np.pad(each, [(0, 0), (1, 0), (0, 0)][: each.ndim], constant_values=-100)
        for each in (labels, DATA.padded(logits))
    ]
    assert audit(*marked, logits=True, words=words).issues["word"] == flat.issues["word"]
    with pytest.raises(InputError, match="4 words for 5 labels"):
        audit(*marked, logits=True, words=[each[1:] for each in words])


LABELS, PROBS = DATA.split(DATA.labels), DATA.split(DATA.probs)


@pytest.mark.parametrize(
    ("labels", "probs", "options", "message"),
    [
        (DATA.labels, DATA.probs, {}, 'with lengths.*task="classification"'),
        (DATA.labels, DATA.probs, {"lengths": DATA.lengths[1:]}, "lengths sum to"),
        (DATA.labels, DATA.probs, {"lengths": [-1, len(DATA.labels) + 1]}, "0 or more"),
        (DATA.labels, DATA.probs, {"lengths": DATA.lengths, "words": ["a"]}, "has shape"),
        (LABELS, PROBS, {"lengths": DATA.lengths}, "need no lengths"),
        (LABELS[1:], PROBS, {}, "119 sentences"),
        ([LABELS[0][1:], *LABELS[1:]], PROBS, {}, "Sentence 0 has"),
        (LABELS, PROBS, {"ids": [1, 2]}, "each of the 120 sentences"),
        (LABELS, PROBS, {"words_col": "text"}, "words_col"),
        (np.zeros((4, 5, 5)), np.zeros((4, 3, 5, 5)), {}, 'task="segmentation"'),
        ([LABELS[0] + 9, *LABELS[1:]], PROBS, {}, r"tokens \(sentence 0 at 0, sentence 0 at 1"),
        (DATA.table().set_column(0, "ner_tags", [[LABELS[0][1:], *LABELS[1:]]]), None, {}, "In row 0 of"),
    ],
)
def test_refusals(labels, probs, options, message):
    with pytest.raises(InputError, match=message):
        audit(labels, probs, **options)


def test_sentences_without_the_task_are_refused_by_its_name():
    pd, padded = lib("pandas"), (DATA.padded(DATA.labels), DATA.padded(DATA.probs))
    for arguments in ((LABELS, PROBS), padded, [DATA.table()], (pd.Series(LABELS), pd.Series(PROBS))):
        with pytest.raises(InputError, match='task="tokens"'):
            cl_fast.audit(*arguments)


def test_saved_loaded_and_reported_from_the_command_line(tmp_path):
    lib("jinja2")
    words = np.char.add(DATA.words, "<b>")
    arguments = {"labels": DATA.labels, "probs": DATA.probs, "lengths": DATA.lengths, "words": words}
    for name, array in arguments.items():
        np.save(tmp_path / f"{name}.npy", array)
    flags = [each for name in arguments for each in (f"--{name}", tmp_path / f"{name}.npy")]
    cli("audit", "--task", "tokens", *flags, "--out", tmp_path / "out")
    cli("report", tmp_path / "out")
    expected = audit(DATA.labels, DATA.probs, lengths=DATA.lengths, words=words)
    assert_same(cl_fast.load(tmp_path / "out"), expected)
    page, worst = (tmp_path / "out/report.html").read_text(), expected.issues["row"][0].as_py()
    assert f"<mark>w{worst}&lt;b&gt;</mark>" in page
    assert "<b>" not in page
    assert pq.read_table(tmp_path / "out/groups.parquet").column_names == ["group", "score", "issues", "size"]


@pytest.mark.slow
def test_detection_on_real_data_is_at_least_cleanlabs():
    labels, probs, truth, lengths = load_real("conll", ("labels", "pred_probs", "true_labels", "sentence_lengths"))
    groups = audit(labels, probs, lengths=lengths).groups.sort_by("group")
    wrong = np.add.reduceat((labels != truth).astype(int), lengths.cumsum() - lengths) > 0
    assert lib("sklearn.metrics").average_precision_score(wrong, -groups["score"].to_numpy()) > 0.4558
