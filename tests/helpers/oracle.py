"""Confident Learning written the slow, obvious way, from the definitions in docs/method.md."""

from fractions import Fraction

import numpy as np


def thresholds(labels, probs, percentile=None):
    result = np.full(probs.shape[1], 2.0)
    for label in np.unique(labels):
        own = probs[labels == label, label]
        result[label] = max(own.mean() if percentile is None else np.percentile(own, percentile), 2e-6)
    return result


def guesses(probs, bars, collision="argmax"):
    confident = probs >= bars - 1e-6
    among_confident = np.where(confident, probs, -1).argmax(axis=1)
    several = probs.argmax(axis=1) if collision == "argmax" else among_confident
    count = confident.sum(axis=1)
    return np.select([count == 0, count == 1], [-1, among_confident], several)


def uncalibrated(labels, guess, n_classes):
    joint = np.zeros((n_classes, n_classes), int)
    np.add.at(joint, (labels[guess >= 0], guess[guess >= 0]), 1)
    np.fill_diagonal(joint, np.maximum(joint.diagonal(), 1))
    return joint


def calibrated(joint, labels):
    result = np.zeros_like(joint)
    for label, row in enumerate(joint):
        size, used = int((labels == label).sum()), np.flatnonzero(row)
        exact = {column: Fraction(int(row[column]) * size, int(row.sum())) for column in used}
        result[label, used] = [int(exact[column]) for column in used]
        ranked = sorted(used, key=lambda column: (-(exact[column] % 1), column != label, column))
        result[label, ranked[: size - result[label].sum()]] += 1
    return result


def lowest(rows, scores, count):
    return rows[np.argsort(scores, kind="stable")[: max(count, 0)]]


def pruned(labels, probs, joint, frac_noise, keep):
    by_rate, by_class = np.zeros((2, len(labels)), bool)
    for label, row in enumerate(joint):
        rows = np.flatnonzero(labels == label)
        if len(rows) <= max(keep, 1):
            continue
        shares = np.maximum(row - max(keep - row[label], 0) / max(np.count_nonzero(row) - 1, 1), 0)
        shares[label] = 0
        for column in np.flatnonzero(shares):
            margins = probs[rows, label] - probs[rows, column]
            by_rate[lowest(rows, margins, int(shares[column] * frac_noise))] = True
        kept = int(max(row[label], keep) + (shares - shares * frac_noise).sum())
        by_class[lowest(rows, probs[rows, label], len(rows) - kept)] = True
    return {"prune_by_noise_rate": by_rate, "prune_by_class": by_class, "both": by_rate & by_class}


def rivals(labels, probs):
    others = probs.astype(np.float64)
    others[np.arange(len(labels)), labels] = -np.inf
    return others.argmax(axis=1), others.max(axis=1)


def scores(labels, probs):
    own = probs[np.arange(len(labels)), labels].astype(np.float64)
    return {"self_confidence": own, "normalized_margin": (own - rivals(labels, probs)[1] + 1) / 2}


def audit(labels, probs, method="prune_by_noise_rate", threshold=None, collision="argmax", frac_noise=1.0,
          min_examples_per_class=1, top=None):  # fmt: skip
    """Returns the thresholds, the calibrated joint and the mask."""
    labels, probs = np.asarray(labels, int), np.asarray(probs, np.float64)
    rows = np.arange(len(labels))
    bars = thresholds(labels, probs, threshold)
    guess = guesses(probs, bars, collision)
    joint = calibrated(uncalibrated(labels, guess, probs.shape[1]), labels)
    boosted = probs.copy()
    boosted[rows, labels] += 1e-6
    suspect = boosted.argmax(axis=1) != labels
    errors = suspect & (guess >= 0) & (guess != labels)
    if method.startswith("low_"):
        mask = np.isin(rows, lowest(rows, scores(labels, probs)[method[4:]], errors.sum()))
    elif method == "prune_by_count":
        best, best_prob = rivals(labels, probs)
        count = int((suspect & (best_prob >= bars[best] - 1e-6)).sum() * frac_noise)
        mask = np.isin(rows, lowest(rows[suspect], scores(labels, probs)["self_confidence"][suspect], count))
    elif method in ("confident_learning", "predicted_neq_given"):
        mask = errors if method == "confident_learning" else suspect
    else:
        mask = suspect & pruned(labels, probs, joint, frac_noise, min_examples_per_class)[method]
    if top is not None:
        by_confidence = method in ("low_self_confidence", "prune_by_count")
        score = scores(labels, probs)["self_confidence" if by_confidence else "normalized_margin"]
        mask = np.isin(rows, lowest(rows[mask], score[mask], top))
    return bars, joint, mask


def posterior(labels, probs):
    """Returns the scores and the suggested labels."""
    probs, rows = probs.astype(np.float64), np.arange(len(labels))
    own, (rival, other) = probs[rows, labels], rivals(labels, probs)
    confusion = np.zeros((probs.shape[1], probs.shape[1]))
    np.add.at(confusion, (labels, np.where(other > own + 1e-6, rival, labels)), 1)
    rates = confusion / np.maximum(np.maximum(confusion.diagonal(), confusion.sum(axis=0) / 1000), 1)
    np.fill_diagonal(rates, 0)
    counted = probs >= 1 / 32
    counted[rows, rival] = True
    parts = rates[labels] * probs * counted
    parts[rows, rival] += other / 32
    suggested = np.where(other > 0, parts.argmax(axis=1), rival)
    return (own + 1e-30) / (own + 1e-30 + parts.sum(axis=1)), suggested


def suspects_if_all_were(argmax, top, suspect, low, high):
    """Rows are ranked within their predicted class by the odds of `top`, in four steps to each doubling."""
    mantissa, exponent = np.frexp(top / np.maximum(1 - top, 1e-9))
    steps = np.clip(4 * (exponent + 9) + (8 * mantissa).astype(int) - 4, 0, 127)
    total = 0
    for group in np.unique(argmax % 256):
        inside = argmax % 256 == group
        for step in np.unique(steps[inside]):
            tied, before = inside & (steps == step), (steps[inside] < step).sum()
            overlap = min(before + tied.sum(), high * inside.sum()) - max(before, low * inside.sum())
            total += int(max(overlap, 0) / tied.sum() * suspect[tied].sum() * 1024)
    return round(total / 1024 / (high - low))


def posterior_mask(labels, probs, score, joint, frac_noise=1.0, min_examples_per_class=1):
    probs, rows = probs.astype(np.float64), np.arange(len(labels))
    rival, other = rivals(labels, probs)
    suspect = other > probs[rows, labels] + 1e-6
    ranked = np.where(suspect, rival, labels), probs.max(axis=1), suspect
    clearest, typical = suspects_if_all_were(*ranked, 0.8, 1.0), suspects_if_all_were(*ranked, 0.4, 0.6)
    cut = int(256 * (1 - min(clearest / max(typical, 1), 1) ** 2 / 2)) / 256
    candidate = suspect | (score.astype(np.float64) < 0.6)
    count = max((candidate & (np.minimum(score, 255 / 256) < cut)).sum(), min(clearest, typical))
    count = min(count, max(joint.sum() - joint.trace(), min(typical, 3 * clearest), 2 * clearest))
    for label in np.unique(labels):
        own = np.flatnonzero(candidate & (labels == label))
        spare = (labels == label).sum() - min_examples_per_class
        candidate[np.setdiff1d(own, lowest(own, score[own], spare))] = False
    return np.isin(rows, lowest(rows[candidate], score[candidate], int(count * frac_noise)))


def tag_audits(tags, probs, **options):
    """The thresholds, joints and masks of each tag's binary problem. Pairs labelled -1 are left out."""
    bars, joints, mask = [], [], np.zeros(tags.shape, bool)
    for column, (labels, values) in enumerate(zip(tags.T, probs.astype(np.float64).T, strict=True)):
        kept = labels >= 0
        found = audit(labels[kept], np.stack([1 - values, values], axis=1)[kept], **options)
        bars.append(found[0])
        joints.append(found[1])
        mask[kept, column] = found[2]
    return np.array(bars), np.array(joints), mask


def flat_audit(labels, probs, **options):
    """The mask of tokens or pixels, whose classes are on the last axis. Those with a label below 0 are left out."""
    kept, mask = labels >= 0, np.zeros(labels.shape, bool)
    mask[kept] = audit(labels[kept], probs[kept], **options)[2]
    return mask


def label_probs(labels, probs):
    """Of the tokens or pixels of one group that have a label."""
    return scores(labels[labels >= 0], probs[labels >= 0])["self_confidence"]


def softmin(values):
    weights = np.exp(-values / 0.1)
    return weights @ values / weights.sum() if len(values) else np.nan


def regions(labels, probs, mask):
    """For one image: the pixels and the box of each pair of a label and a suggestion."""
    suggested, found = rivals(labels[mask], probs[mask])[0], {}
    for (y, x), given, other in zip(np.argwhere(mask).tolist(), labels[mask].tolist(), suggested.tolist(), strict=True):
        found.setdefault((given, other), []).append((y, x))
    return {
        pair: (len(at), *np.min(at, axis=0).tolist(), *(np.max(at, axis=0) + 1).tolist()) for pair, at in found.items()
    }
