"""An ensemble against the mean that NumPy takes."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import METHODS, assert_same, cli, lib, members

import cl_fast
from cl_fast import Ensemble, InputError
from cl_fast._read.arrow.parquet import ParquetTable
from cl_fast._synthetic import planted, planted_tags

LABELS, (A, B), MEAN = members(4000, 5)
WEIGHTS = [3, 1]


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_classes", [5, 80])
def test_the_weighted_mean(method, n_classes, shrink):
    labels, probs, mean = members(4000, n_classes)
    expected = cl_fast.audit(labels, mean, method=method)
    shrink(900)
    assert_same(cl_fast.audit(labels, Ensemble(probs, WEIGHTS), method=method, threads=2), expected)


def test_each_members_logits_get_their_own_softmax():
    result = cl_fast.audit(LABELS, Ensemble([np.log(A) + 5, np.log(B)], WEIGHTS), logits=True)
    np.testing.assert_allclose(result.thresholds, cl_fast.audit(LABELS, MEAN).thresholds, rtol=1e-5)


def test_members_of_any_form(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = cl_fast.audit(LABELS, MEAN)
    for name, probs, borders in (("a", A, [1000, 3000]), ("b", B, [7, 2000])):
        for index, shard in enumerate(np.split(probs, borders)):
            np.save(f"{name}-{index}.npy", shard)
        pq.write_table(pa.table({"label": LABELS, "p": list(probs)}), f"{name}.parquet", row_group_size=600)
    table = pa.table({"label": LABELS, "a": list(A), "b": list(B)})
    for arguments, options in (
        ((LABELS, Ensemble(["a-*.npy", "b-*.npy"], WEIGHTS)), {}),
        ((LABELS, Ensemble(["a-*.npy", "b.parquet", A * np.nan], [*WEIGHTS, 0])), {}),
        ((LABELS, Ensemble([lib("scipy.sparse").csr_array(A), B.astype(float)], WEIGHTS)), {}),
        ((Ensemble(["a.parquet", "b.parquet"], WEIGHTS),), {}),
        ((table,), {"probs_col": Ensemble(["a", "b"], WEIGHTS)}),
    ):
        assert_same(cl_fast.audit(*arguments, **options), expected)
    assert np.array_equal(cl_fast.filter.find_label_issues(LABELS, Ensemble([A, B], WEIGHTS)), expected.mask)
    np.save("labels.npy", LABELS)
    flags = "--ensemble", "a-*.npy", "--weight", 3, "--ensemble", "b-*.npy", "--weight", 1
    assert json.loads(cli("audit", "--labels", "labels.npy", *flags, "--json").stdout) == expected.summary


def test_columns_are_matched_by_name():
    names = np.array(list("vwxyz"))
    a, b = (dict(zip(names, probs.T, strict=True)) for probs in (A, B))
    result = cl_fast.audit(names[LABELS], Ensemble([pa.table(a), pa.table(dict(reversed(b.items())))], WEIGHTS))
    assert_same(result, cl_fast.audit(names[LABELS], MEAN, class_names=names))
    with pytest.raises(InputError, match="member 0 does not name its classes"):
        cl_fast.audit(names[LABELS], Ensemble([A, pa.table(dict(reversed(b.items())))]))
    with pytest.raises(InputError, match="has the classes 'q'"):
        cl_fast.audit(names[LABELS], Ensemble([pa.table(a), pa.table(b).rename_columns(list("vwxyq"))]))


@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (0, "all zero"), (-0.02, r"in \[0, 1\]")])
def test_the_mean_hides_no_bad_row(value, message):
    bad = B.copy()
    bad[7] = value
    with pytest.raises(InputError, match=message):
        cl_fast.audit(LABELS, Ensemble([A, bad], [99, 1]))
    if not value < 0:
        assert cl_fast.audit(LABELS, Ensemble([bad, A]), on_invalid="skip").n_skipped == 1


@pytest.mark.parametrize("order", [slice(None), LABELS.argsort()], ids=["mixed", "sorted"])
@pytest.mark.parametrize("misalign", [np.flipud, lambda probs: np.roll(probs, 1, axis=1)])
def test_the_mean_hides_no_misaligned_member(misalign, order):
    labels, a, b = LABELS[order], A[order], B[order]
    with pytest.raises(InputError, match="member 1 agrees with the labels no better than chance, while member 0"):
        cl_fast.audit(labels, Ensemble([a, misalign(b)], WEIGHTS))
    assert cl_fast.audit(labels, Ensemble([a, misalign(b)], WEIGHTS), check_alignment=False).n_issues
    weak = 0.05 * b + 0.95 * np.random.default_rng(0).dirichlet(np.full(5, 20), 4000)
    assert cl_fast.audit(labels, Ensemble([a, weak])).n_issues


@pytest.mark.parametrize("task", ["classification", "multilabel"])
def test_nor_does_it_hide_two_swapped_columns_or_a_partial_shift(task):
    labels, a, _ = planted(8000, 6) if task == "classification" else planted_tags(8000, 6)
    b = (a * np.random.default_rng(0).uniform(0.6, 1, a.shape)).astype(np.float32)
    assert cl_fast.audit(labels, Ensemble([a, a, b]), task=task).n_issues
    with pytest.raises(InputError, match="columns of 1, 4 look misaligned"):
        cl_fast.audit(labels, Ensemble([a, a, b[:, [0, 4, 2, 3, 1, 5]]]), task=task)
    with pytest.raises(InputError, match=r"has nothing in common .* around row 5,531"):
        cl_fast.audit(labels, Ensemble([a, a, np.vstack([b[:5500], np.roll(b[5500:], 1, axis=0)])]), task=task)
    with pytest.raises(InputError, match="no better than chance"):
        cl_fast.audit(labels, Ensemble([a, a, b[::-1]]), task=task)


def test_a_member_that_is_shifted_in_sorted_data_or_on_another_scale():
    labels, a, _ = planted(8000, 6)
    a = a[labels.argsort()]
    with pytest.raises(InputError, match="nothing in common"):
        cl_fast.audit(np.sort(labels), Ensemble([a, np.roll(a**2, 2, axis=0)]))
    with pytest.raises(InputError, match=r"member 1 has values from .* all logits"):
        cl_fast.audit(np.sort(labels), Ensemble([a, np.log(a)]))


def test_members_must_agree():
    ids = np.arange(4000)
    a, b = pa.table({"id": ids, "p": list(A)}), pa.table({"id": ids[::-1], "p": list(B)})
    for options in ({}, {"id_col": "id", "check_alignment": False}):
        with pytest.raises(InputError, match="ids differ at row 0"):
            cl_fast.audit(LABELS, Ensemble([a, b]), **options)
    with pytest.raises(InputError, match="differ at row"):
        cl_fast.audit(Ensemble([pa.table({"label": LABELS[rows], "p": list(A[rows])}) for rows in (ids, ids[::-1])]))
    with pytest.raises(InputError, match=r"members of the Ensemble differ.*\(4000, 4\)"):
        cl_fast.audit(LABELS, Ensemble([A, B[:, :4]]))
    with pytest.raises(InputError, match="lengths differ"):
        cl_fast.audit(LABELS, Ensemble([A, B[1:]]))
    for weights in ([1], [1, -1], [0, 0], [1, np.nan], "ab"):
        with pytest.raises(InputError, match="weights"):
            Ensemble([A, B], weights)


def test_a_member_that_changes_is_refused(tmp_path):
    np.save(path := tmp_path / "b.npy", B)
    with pytest.raises(InputError, match="changed while"):
        cl_fast.audit(LABELS, Ensemble([A, path]), progress=lambda step, *_: step == "Flags" and np.save(path, A[1:]))


def test_a_file_beside_many_shards_is_decoded_once(tmp_path, monkeypatch):
    pq.write_table(pa.table({"p": pa.FixedSizeListArray.from_arrays(B.ravel(), 5)}), tmp_path / "b.parquet")
    for index, shard in enumerate(np.split(A, 20)):
        np.save(tmp_path / f"a-{index}.npy", shard)
    starts, batches = [], ParquetTable.batches
    monkeypatch.setattr(ParquetTable, "batches", lambda *given: starts.append(given[2]) or batches(*given))
    ensemble = Ensemble([tmp_path / "a-*.npy", tmp_path / "b.parquet"], WEIGHTS)
    assert_same(cl_fast.audit(LABELS, ensemble), cl_fast.audit(LABELS, MEAN))
    assert set(starts) == {0}
