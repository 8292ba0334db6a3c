"""Several models' output, to be audited as one."""

from collections.abc import Sequence
from numbers import Real

from ._errors import InputError


class Ensemble:
    """The weighted mean of several models' probabilities. Pass it as `pred_probs`, or as `probs_col`.

    Parameters
    ----------
    members : list
        For each model, anything that `pred_probs` can be, or as `probs_col` anything that that can be. They must have
        the same rows and classes. With `logits=True`, each goes through the softmax before the mean is taken.
    weights : list of float
        One for each member, on any scale. By default they are equal.
    """

    def __init__(self, members: Sequence[object], weights: Sequence[float] | None = None) -> None:
        if not isinstance(members, list | tuple) or not members:
            raise InputError("An Ensemble needs a list with the probabilities of each model.")
        if any(isinstance(member, Ensemble) for member in members):
            raise InputError("An Ensemble cannot hold another. List all of the members, each with its weight.")
        given = [1.0] * len(members) if weights is None else list(weights)
        are_numbers = all(isinstance(weight, Real) and 0 <= float(weight) < 1e300 for weight in given)
        if len(given) != len(members) or not are_numbers or not any(given):
            raise InputError(
                f"weights={given} is not valid. Pass a number for each of the {len(members)} members: none negative, "
                "and not all 0."
            )
        self.members, self.weights = list(members), [float(weight) for weight in given]

    def __repr__(self) -> str:
        return f"<Ensemble of {len(self.members)}, with weights {self.weights}>"
