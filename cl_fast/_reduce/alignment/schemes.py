"""Refuses tokens whose labels are in another tagging scheme than the model's, such as IOB1 and BIO."""

import re
from collections.abc import Sequence

import numpy as np

from ..._errors import listed
from ..._read.overview import Overview
from .evidence import MOST_NAMED, refusal
from .runs import Agreement, RunSample

RARER = 5  # one side hardly uses a class if the other uses it so many times as often
# Such classes must explain so many of the sample's suspects, and this share of them.
FEWEST_TOKENS = 20
SHARE_OF_SUSPECTS = 0.2


def _entity_types(names: Sequence[object]) -> np.ndarray:
    """Return for each class a number that B-PER and I-PER share."""
    types = [re.sub(r"^[BIESLU]([-_]|$)", "", str(name)) for name in names]
    return np.unique_inverse(types).inverse_indices


def check_scheme(sample: RunSample, overview: Overview) -> None:
    """Refuse classes that only the model or only the labels use, if they explain much of the disagreement."""
    tokens = Agreement(sample.rows)
    n_labelled = np.bincount(tokens.labels, minlength=overview.n_classes)
    n_predicted = np.bincount(tokens.predictions, minlength=overview.n_classes)
    labels = tokens.suspects["label"]
    predictions = tokens.suspects["rival"]
    only_predicted = (n_predicted > RARER * n_labelled)[predictions]
    only_labelled = np.zeros(len(labels), bool)  # without names, that looks like a class which the model fails on
    if overview.names:
        types = _entity_types(overview.names)
        only_labelled = (n_labelled > RARER * n_predicted)[labels] & (types[labels] == types[predictions])
    for classes, finding in (
        (predictions[only_predicted], "The model often predicts {}, which the labels hardly use."),
        (labels[only_labelled], "The labels often have {}, which the model hardly predicts."),
    ):
        if len(classes) >= max(FEWEST_TOKENS, SHARE_OF_SUSPECTS * len(labels)):
            names = np.unique(classes).tolist()
            if overview.names:
                names = [overview.names[column] for column in names]
            raise refusal(
                f"{finding.format(listed(names, MOST_NAMED))} The two look like different tagging schemes: in IOB1 "
                "an entity starts with I-, in BIO with B-, and BIOES has E- and S- too. Convert the labels to the "
                "model's."
            )
