"""Audits of tags, tokens and masks in other orders."""

import os

import numpy as np

import cl_fast
from cl_fast import InputError

N_SEEDS = int(os.environ.get("CL_FAST_SEEDS", 80))


def refusal(labels, probs, task, **options):
    """The message, or None if the audit runs."""
    try:
        cl_fast.audit(labels, probs, task=task, method="predicted_neq_given", **options)
    except InputError as error:
        return str(error)
    return None


def shifted(labels, start, by):
    return np.concatenate([labels[:start], np.roll(labels[start:], by, axis=0)])


def orders_of(labels, probs, scores):
    """As they are; by labels, predictions, the number of tags or the mean class; and worst first."""
    labels = labels.reshape(len(labels), -1)
    predictions = probs.reshape(len(probs), -1).round()
    by_columns = [np.lexsort(each[:, :200].T) for each in (labels, predictions)]
    return [np.arange(len(labels)), *by_columns, labels.sum(axis=1).argsort(), scores.argsort()]


def refusals_in_any_order(labels, probs, task):
    result = cl_fast.audit(labels, probs, task=task, scores=True, check_alignment=False)
    scores = result.scores if task == "multilabel" else result.groups.sort_by("group")["score"].to_numpy()
    return list(filter(None, (refusal(labels[at], probs[at], task) for at in orders_of(labels, probs, scores))))
