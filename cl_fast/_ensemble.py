"""Several models' output, to be audited as one."""

from collections.abc import Sequence
from numbers import Real

from ._errors import InputError

WEIGHT_LIMIT = 1e300  # so that their sum is finite


class Ensemble:
    """The weighted mean of several models' probabilities. Pass it as `pred_probs`, or as `probs_col`.

    Parameters
    ----------
    members : list
        For each model, anything that `pred_probs` can be, or as `probs_col` anything that that can be. They must have
        the same rows and classes. With `logits=True`, each goes through the softmax before the mean is taken.
    weights : list of float
        One for each member, on any scale. By default they are equal.

    Examples
    --------
    >>> labels = [0, 0, 0, 1, 1, 1]
    >>> first = np.array([[0.9, 0.1], [0.8, 0.2], [0.1, 0.9], [0.2, 0.8], [0.1, 0.9], [0.3, 0.7]])
    >>> second = np.array([[0.7, 0.3], [0.9, 0.1], [0.2, 0.8], [0.1, 0.9], [0.3, 0.7], [0.2, 0.8]])
    >>> ensemble = cl_fast.Ensemble([first, second], weights=[2, 1])
    >>> ensemble
    <Ensemble of 2, with weights [2.0, 1.0]>
    >>> np.flatnonzero(cl_fast.audit(labels, ensemble).mask)
    array([2])
    """

    def __init__(self, members: Sequence[object], weights: Sequence[float] | None = None) -> None:
        if not isinstance(members, list | tuple) or not members:
            raise InputError("An Ensemble needs a list with the probabilities of each model.")
        if any(isinstance(member, Ensemble) for member in members):
            raise InputError("An Ensemble cannot hold another. List all of the members, each with its weight.")
        given = [1.0] * len(members) if weights is None else list(weights)
        are_numbers = all(isinstance(weight, Real) and 0 <= float(weight) < WEIGHT_LIMIT for weight in given)
        if len(given) != len(members) or not are_numbers or not any(given):
            raise InputError(
                f"weights={given} is not valid. Pass a number for each of the {len(members)} members: none negative, "
                "and not all 0."
            )
        self.members = list(members)
        self.weights = [float(weight) for weight in given]

    def __repr__(self) -> str:
        return f"<Ensemble of {len(self.members)}, with weights {self.weights}>"
