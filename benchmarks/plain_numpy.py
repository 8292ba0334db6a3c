"""The default method in careful, vectorised NumPy, without validation: what one would write in place of cl_fast."""

import numpy as np


def find_label_issues(labels, probs):
    (n_rows, n_classes), labels = probs.shape, labels.astype(np.intp)
    own, sizes = probs[np.arange(n_rows), labels], np.bincount(labels, minlength=n_classes)
    thresholds = np.where(sizes > 0, np.bincount(labels, own, n_classes) / np.maximum(sizes, 1), 2)
    bars = (np.maximum(thresholds, 2e-6) - 1e-6).astype(np.result_type(probs, np.float32))
    argmax = probs.argmax(axis=1)
    top, guess = probs[np.arange(n_rows), argmax], argmax.copy()
    unsure = np.flatnonzero(top < bars[argmax])
    confident = probs[unsure] >= bars
    count = confident.sum(axis=1)
    guess[unsure] = np.where(count > 1, argmax[unsure], np.where(count == 1, confident.argmax(axis=1), n_classes))
    joint = np.bincount(labels * (n_classes + 1) + guess, minlength=n_classes * (n_classes + 1))
    joint = joint.reshape(n_classes, -1)[:, :-1]
    np.fill_diagonal(joint, np.maximum(joint.diagonal(), 1))
    quotas, rests = np.divmod(joint * sizes[:, None], joint.sum(axis=1, keepdims=True))
    ranks = (-2 * rests - np.eye(n_classes, dtype=int)).argsort(kind="stable").argsort()
    quotas += ranks < (sizes - quotas.sum(axis=1))[:, None]
    np.fill_diagonal(quotas, 0)

    mask = np.zeros(n_rows, bool)
    by_class = np.split(labels.astype(np.min_scalar_type(n_classes)).argsort(kind="stable"), sizes.cumsum()[:-1])
    for rows, row_quotas in zip(by_class, quotas, strict=True):
        columns = np.flatnonzero(row_quotas * (len(rows) > 1))
        for margins, quota in zip(own[rows] - probs[rows, columns[:, None]], row_quotas[columns], strict=True):
            mask[rows[margins.argpartition(quota - 1)[:quota]]] = True
    return mask & (top > own + 1e-6)
