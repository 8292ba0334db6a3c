"""Rows with any number of tags."""

import numpy as np
import oracle
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PAPER_METHODS, assert_same, cli, f1, lib, load_real, shrunk

import cl_fast
from cl_fast import Ensemble, InputError
from cl_fast._synthetic import planted_tags

TAGS, PROBS, _ = planted_tags(600, 5, noise=0.2)
NAMES = ["rain", "sun", "fog", "snow", "wind"]
LISTS = [np.flatnonzero(row).tolist() for row in TAGS]
WORDS = [[NAMES[tag] for tag in row] for row in LISTS]


def audit(*arguments, **options):
    return cl_fast.audit(*arguments, task="multilabel", **options)


def awkward_tags(seed):
    """With ties, tags that no row or every row has, and pairs that are left out."""
    rng = np.random.default_rng(seed)
    n_rows, n_tags = int(rng.choice([3, 40, 400])), int(rng.choice([1, 2, 7, 33, 140]))
    tags, probs, _ = planted_tags(n_rows, n_tags, rng.choice([0.5, 20]), rng.choice([0, 0.4]), seed=seed)
    tags = tags.astype(np.int8)
    tags[:, rng.integers(n_tags)] = rng.integers(2)
    tags[1:][rng.random((n_rows - 1, n_tags)) < rng.choice([0, 0.2])] = -1
    levels = rng.choice([2, 16, 1024])
    return tags, (np.round(probs * levels) / levels).astype(np.float32)


@given(
    seed=st.integers(0, 2**32),
    method=st.sampled_from([*PAPER_METHODS, "prune_by_count"]),
    threshold=st.sampled_from([None, None, 70]),
    frac_noise=st.sampled_from([1.0, 0.6]),
    keep=st.sampled_from([1, 5]),
    block_rows=st.sampled_from([900, 1 << 22]),
)
def test_each_tag_equals_the_oracle(seed, method, threshold, frac_noise, keep, block_rows):
    tags, probs = awkward_tags(seed)
    options = {"method": method, "frac_noise": frac_noise, "min_examples_per_class": keep}
    thresholds, joints, mask = oracle.tag_audits(tags, probs, threshold=threshold, **options)
    with shrunk(block_rows):
        more = {"ignore_label": -1, "check_alignment": False, "scores": True, "threads": 1}
        result = audit(tags, probs, threshold=threshold or "mean", **options, **more)
    np.testing.assert_allclose(result.thresholds, thresholds, rtol=1e-12)
    assert np.array_equal(result.confident_joint, joints)
    assert np.array_equal(result.mask, mask)
    label_probs = np.where(tags < 0, np.nan, np.where(tags, probs, 1 - probs.astype(float)))
    np.testing.assert_array_equal(result.scores, np.fmin.reduce(label_probs, axis=1))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("logits", [False, True])
def test_a_column_equals_the_binary_audit_on_any_threads(dtype, logits):
    tags, probs, _ = planted_tags(3000, 7)
    values = (np.log(probs / (1 - probs)) if logits else probs).astype(dtype)
    with shrunk(5000):
        result = audit(tags, values, logits=logits, threads=2)
    for column in range(7):
        binary = cl_fast.audit(tags[:, column], values[:, column], logits=logits)
        assert np.array_equal(result.mask[:, column], binary.mask)
        assert result.thresholds[column].tobytes() == binary.thresholds.tobytes()
        for name in ("confident_joint", "joint", "prior", "noise_matrix", "inverse_noise_matrix", "class_weights"):
            assert np.array_equal(getattr(result, name)[column], getattr(binary, name)), name


def test_issues_say_what_is_missing_and_what_is_spurious():
    result = audit(WORDS, PROBS, class_names=NAMES, ids=[f"r{row}" for row in range(600)])
    issues = result.issues.to_pydict()
    at = issues["row"], issues["column"]
    assert sorted(zip(*at, strict=True)) == list(map(tuple, np.argwhere(result.mask).tolist()))
    assert issues["problem"] == ["spurious" if tag else "missing" for tag in TAGS[at]]
    assert set(issues["problem"]) == {"missing", "spurious"}
    assert issues["tag"] == [NAMES[column] for column in issues["column"]]
    assert issues["id"] == [f"r{row}" for row in issues["row"]]
    assert issues["tag_prob"] == PROBS[at].tolist()
    assert issues["score"] == sorted(issues["score"])
    assert result.classes["spurious"].to_pylist() == (result.mask & (TAGS == 1)).sum(axis=0).tolist()
    assert (result.n_rows, result.n_classes, result.n_issues) == (600, 5, result.mask.sum())
    assert audit(TAGS, PROBS, top=7).issues.equals(audit(TAGS, PROBS).issues[:7])


def test_every_form_of_labels_gives_the_same(tmp_path):
    pd, sparse, expected = lib("pandas"), lib("scipy.sparse"), audit(TAGS, PROBS)
    arrays = [np.array(row) for row in LISTS]
    forms = [TAGS.astype(kind) for kind in (bool, int, np.float32)] + [TAGS.tolist(), np.asfortranarray(TAGS)]
    forms += [LISTS, list(map(set, LISTS)), arrays, pd.Series(LISTS), pa.array(LISTS), sparse.csr_array(TAGS)]
    for labels in [*forms, pd.DataFrame(TAGS), [row + row for row in LISTS]]:
        assert_same(audit(labels, PROBS), expected)
    assert_same(audit(TAGS, sparse.csr_array(PROBS)), expected)
    np.save(tmp_path / "tags.npy", TAGS)
    for shard, rows in enumerate(np.array_split(PROBS, 3)):
        np.save(tmp_path / f"probs-{shard}.npy", rows)
    assert_same(audit(tmp_path / "tags.npy", f"{tmp_path}/probs-*.npy"), expected)
    assert np.array_equal(audit(TAGS, Ensemble([PROBS, PROBS])).mask, expected.mask)


def test_tables_are_matched_by_name(tmp_path):
    pd, expected = lib("pandas"), audit(TAGS, PROBS, class_names=NAMES)
    pq.write_table(pa.table({"tags": WORDS, "probs": list(PROBS), "loss": PROBS[:, 0]}), tmp_path / "a.parquet", 100)
    assert_same(audit(tmp_path / "a.parquet", class_names=NAMES), expected)
    probs, labels = pd.DataFrame(PROBS, columns=NAMES), pd.DataFrame(TAGS, columns=NAMES)
    assert_same(audit(WORDS, probs.add_prefix("p_")), expected)
    assert_same(audit(labels, probs[NAMES[::-1]]), expected)
    assert_same(audit(labels[NAMES[::-1]], PROBS, class_names=NAMES), expected)
    assert_same(audit(labels.assign(other=1), probs, label_col=NAMES), expected)
    both = pd.concat([labels.add_prefix("y_"), probs[NAMES[::-1]].add_prefix("p_").astype(float)], axis=1)
    both.to_csv(tmp_path / "a.csv", index=False)
    assert np.array_equal(audit(both).mask, expected.mask)
    assert np.array_equal(audit(tmp_path / "a.csv", label_col="y_*", probs_col="p_*").mask, expected.mask)


def test_lists_are_told_apart_past_rows_that_could_be_either():
    late = np.where(np.arange(600)[:, None] < 300, -1, TAGS.astype(int))
    with_nulls = [None] * 300 + TAGS[300:].tolist()
    assert_same(audit(with_nulls, PROBS, blank_tags="unknown"), audit(late, PROBS, ignore_label=-1))
    two = np.where(np.arange(600)[:, None] < 300, 1, TAGS[:, :2])
    assert_same(audit([np.flatnonzero(row).tolist() for row in two], PROBS[:, :2]), audit(two, PROBS[:, :2]))


def test_failed_and_unlabelled_rows_can_be_left_out():
    probs, lists = PROBS.copy(), [None, *LISTS[1:]]
    probs[1, 2] = np.nan
    tags = TAGS.astype(np.int8)
    tags[0], tags[1, 2] = -1, -1
    result = audit(lists, probs, ignore_label=None, on_invalid="skip", scores=True)
    assert np.array_equal(result.mask, oracle.tag_audits(tags, PROBS)[2])
    assert (result.n_unlabelled, result.n_skipped, np.isnan(result.scores).tolist()[:2]) == (5, 1, [True, False])


@pytest.mark.parametrize(
    ("labels", "probs", "options", "message"),
    [
        (TAGS[:, 0], PROBS, {}, 'task="classification"'),
        (TAGS, PROBS[:, :, None], {}, 'task="tokens"'),
        (TAGS[:, :4], PROBS, {}, "5 columns"),
        (TAGS * 2, PROBS, {}, "has 2 in row"),
        (PROBS, TAGS, {}, "labels come first"),
        ([[5], *LISTS[1:]], PROBS, {}, "not among the 5 columns, first in row 0: 5"),
        (WORDS, PROBS, {}, "class_names"),
        ([[1, 0, 1], *TAGS[1:].tolist()], PROBS, {}, "ragged"),
        ([[2, 0, 0, 1, 0], *TAGS[1:].tolist()], PROBS, {}, "has 2 in row 0"),
        ([" ".join(row) for row in WORDS], PROBS, {}, "Split each"),
        ([None, *LISTS[1:]], PROBS, {}, "null in row 0"),
        (TAGS, PROBS * 9 - 4, {}, "logits=True"),
        (TAGS, PROBS, {"logits": True}, "Leave out logits"),
        (TAGS, np.where(np.arange(3000).reshape(600, 5) == 17, np.nan, PROBS), {}, r"1 pair \(row 3 at 2;"),
        (TAGS, PROBS, {"ids": [1, 2]}, "each of the 600 rows"),
        (TAGS, PROBS, {"threshold": np.full(5, 0.5)}, "5 x 2"),
        (TAGS, PROBS, {"lengths": [600]}, 'task="tokens"'),
    ],
)
def test_refusals(labels, probs, options, message):
    with pytest.raises(InputError, match=message):
        audit(labels, probs, **options)


def test_tags_without_the_task_are_refused_by_its_name(tmp_path):
    pq.write_table(pa.table({"labels": LISTS, "probs": list(PROBS)}), tmp_path / "a.parquet")
    for arguments in (
        (TAGS, PROBS),
        (LISTS, PROBS),
        (lib("scipy.sparse").csr_array(TAGS), PROBS),
        [tmp_path / "a.parquet"],
    ):
        with pytest.raises(InputError, match='task="multilabel"'):
            cl_fast.audit(*arguments)


def test_shuffled_rows_and_columns_are_refused():
    tags, probs, _ = planted_tags(5000, 12)
    for wrong in (np.roll(probs, 1, axis=0), np.roll(probs, 1, axis=1), 1 - probs):
        with pytest.raises(InputError, match="misaligned"):
            audit(tags, wrong)


def test_saved_loaded_and_reported_from_the_command_line(tmp_path):
    lib("jinja2")
    pq.write_table(pa.table({"tags": WORDS, "probs": list(PROBS), "key": range(600)}), tmp_path / "a.parquet")
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    reading = "--probs", tmp_path / "a.parquet", "--class-names", tmp_path / "names.txt", "--id-col", "key"
    printed = cli("audit", "--task", "multilabel", *reading, "--out", tmp_path / "out", "--scores", "--report").output
    expected, loaded = (
        audit(TAGS, PROBS, class_names=NAMES, ids=range(600), scores=True),
        cl_fast.load(tmp_path / "out"),
    )
    assert_same(loaded, expected)
    assert np.array_equal(loaded.scores, expected.scores)
    assert np.array_equal(loaded.confident_joint, expected.confident_joint)
    assert np.array_equal(np.load(tmp_path / "out/mask.npy"), expected.mask)
    assert f"{(expected.mask & (TAGS == 0)).sum()} tags are probably missing" in printed
    assert "<td>spurious</td>" in (tmp_path / "out/report.html").read_text()
    assert "--task multilabel" in cli("audit", *reading, "--label-col", "tags", code=2).output


@pytest.mark.slow
def test_detection_on_real_data_is_at_least_cleanlabs():
    tags, probs, truth = load_real("nlupp", ("labels", "pred_probs", "true_labels"))
    result, wrong = audit(tags, probs, scores=True), (tags != truth).any(axis=1)
    assert f1(result.mask.any(axis=1), wrong) > 42.68
    assert lib("sklearn.metrics").average_precision_score(wrong, -result.scores) > 0.63
