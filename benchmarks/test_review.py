"""Simulated reviews of 300 rows, with the true labels as the reviewer, and the time that a review adds to an audit."""

import shutil

import noisy_sets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from measure import against, best, data, shape
from scipy.stats import binomtest

import cl_fast

N_REVIEWED = 300
SHARES = "error rate", "precision", "recall"


def f1(mask, wrong):
    return 200 * (mask & wrong).sum() / (mask.sum() + wrong.sum())


def counts(mask, wrong):
    """The part and the whole of each share."""
    found = int((mask & wrong).sum())
    return (int(wrong.sum()), len(wrong)), (found, int(mask.sum())), (found, int(wrong.sum()))


def uniform_width(part, whole):
    """Of Wilson's interval."""
    return np.diff(binomtest(part, whole).proportion_ci(method="wilson"))[0] if whole else 1.0


def review(labels, probs, wrong, seed, folder, method):
    result = cl_fast.audit(
        labels, probs, method=method, spot_check=N_REVIEWED, seed=seed, scores=True, check_alignment=False
    )
    lines = (f"{row},{'drop' if wrong[row] else 'keep'}\n" for row in result.spot_check["row"].to_pylist())
    (folder / "decisions.csv").write_text("row,verdict\n" + "".join(lines))
    measured = result.measure(folder / "decisions.csv")
    uniform = np.random.default_rng(seed).choice(len(labels), N_REVIEWED, replace=False)
    run = {}
    for name, interval, (part, whole), sampled in zip(
        SHARES, measured, counts(result.mask, wrong), counts(result.mask[uniform], wrong[uniform]), strict=False
    ):
        run[f"{name}: covered"] = 100 * (interval.low <= part / whole <= interval.high)
        run[f"{name}: width"] = 100 * (1 if np.isnan(interval.low) else interval.high - interval.low)
        run[f"{name}: uniform"] = 100 * uniform_width(*sampled)
    at_cut = result.mask if measured.cut is None else result.scores <= measured.cut
    return run | {"F1": f1(result.mask, wrong), "F1 at the cut": f1(at_cut, wrong)}


def test_simulated_reviews(full, folder, record):
    for method in ("prune_by_noise_rate", "posterior"):
        means = {}
        for name in noisy_sets.TEN + noisy_sets.EIGHT:
            labels, probs, truth = noisy_sets.real(name)
            runs = [review(labels, probs, labels != truth, seed, folder, method) for seed in range(200 if full else 10)]
            means[name] = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
        means["mean"] = {key: np.mean([each[key] for each in means.values()]) for key in runs[0]}
        for name, values in means.items():
            record(
                f"Reviews after {method}, in percent",
                {"set": name} | {key: f"{value:.1f}" for key, value in values.items()},
            )


def write_true_verdicts(file, rows, truth):
    """Of rows of the issues or the spot check, whose ids are their places in the whole set."""
    with open(file, "a") as lines:
        for row in rows.select(["id", "given_label"]).to_pylist():
            given = row["given_label"]
            verdict = "keep," if given == truth[row["id"]] else f"relabel,{truth[row['id']]}"
            lines.write(f"{row['id']},{verdict},{given},truth\n")


def three_rounds(labels, probs, truth, seed, folder):
    """Yields whether each interval covers the truth, for each round.

    A round reviews the spot check and the 100 worst flags. After the first, the verdicts are applied. After the second,
    the other flags are dropped too, and a fifth of the set that was held back is added.
    """
    ids, held_back = np.split(np.random.default_rng(seed).permutation(len(labels)), [len(labels) * 4 // 5])
    given = labels[ids]
    decisions = folder / "decisions.csv"
    decisions.write_text("id,verdict,label,given_label,reviewer\n")
    for action in ("keep", "drop", None):
        result = cl_fast.audit(
            given, probs[ids], ids=ids, spot_check=N_REVIEWED, decisions=decisions, check_alignment=False
        )
        assert result.summary["measured"] is None
        write_true_verdicts(decisions, result.spot_check, truth)
        write_true_verdicts(decisions, result.issues[:100], truth)
        shares = counts(cl_fast.audit(given, probs[ids], check_alignment=False).mask, given != truth[ids])
        pairs = zip(result.measure(decisions), shares, strict=False)
        yield [interval.low <= part / whole <= interval.high if whole else np.nan for interval, (part, whole) in pairs]
        if action:
            cl_fast.clean(given, result, folder / action, action=action, decisions=decisions, ids=ids)
            keep = np.load(folder / action / "keep.npy")
            given = np.load(folder / action / "labels.npy")[keep]
            ids = ids[keep]
            shutil.rmtree(folder / action)
        if action == "drop":
            given = np.append(given, labels[held_back])
            ids = np.append(ids, held_back)


def test_three_rounds(full, folder, record):
    covered = {}
    for name in noisy_sets.TEN + noisy_sets.EIGHT:
        labels, probs, truth = noisy_sets.real(name)
        runs = [list(three_rounds(labels, probs, truth, seed, folder)) for seed in range(100 if full else 5)]
        covered[name] = 100 * np.nanmean(np.array(runs, float), axis=0)
    for index in range(3):
        row = {"round": index + 1}
        for place, share in enumerate(SHARES):
            by_set = {name: each[index, place] for name, each in covered.items()}
            worst = min(by_set, key=by_set.get)
            row[share] = against(np.mean(list(by_set.values())), least=90)
            row[f"{share}, worst set"] = f"{by_set[worst]:.0f} ({worst})"
        record("Intervals that cover the truth over three rounds, in percent", row)


@pytest.mark.parametrize("n_shards", [1, 1000])
def test_time_of_a_review(n_shards, rows, folder, record):
    n_rows = rows(10_000_000)
    labels, probs = data(n_rows, 10)
    table = pa.table({"id": np.arange(n_rows), "label": labels})
    for shard in range(n_shards):
        start, stop = (n_rows * each // n_shards for each in (shard, shard + 1))
        pq.write_table(table[start:stop], folder / f"{shard}.parquet")
    reviewed = np.random.default_rng(0).choice(n_rows, 50_000, replace=False)
    (folder / "decisions.csv").write_text("id,verdict\n" + "".join(f"{row},keep\n" for row in reviewed))

    def seconds_with(**options):
        return best(lambda: cl_fast.audit(folder / "*.parquet", probs, id_col="id", **options))

    plain = seconds_with()
    row = {"data": f"{shape(n_rows, 10)}, labels in {n_shards:,} files", "audit": plain}
    row["a spot check adds"] = seconds_with(spot_check=N_REVIEWED) - plain
    row["50,000 verdicts add"] = seconds_with(decisions=folder / "decisions.csv") - plain
    record("Reviews, in seconds", row)
