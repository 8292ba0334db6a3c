"""The choices that kernels take. Python passes a member's `.value`, as Numba is slow to find the type of a member."""

from enum import IntEnum


class Score(IntEnum):
    """A value for each row or entry. Lower is worse."""

    MARGIN = 0  # label_prob - rival_prob
    SELF_CONFIDENCE = 1  # label_prob
    NORMALIZED_MARGIN = 2  # the margin, moved into [0, 1]
    UNCHECKED_CONFIDENCE = 3  # label_prob, without a look at the rest of the row
    AGREEMENT = 4  # 1 if the argmax is the label
    DISAGREEMENT = 5  # 1 if it is not
    ENTROPY = 6  # cleanlab's confidence-weighted entropy
    CLIPPED_CONFIDENCE = 7  # label_prob once the row is clipped from below and scaled to sum to 1


class GroupBy(IntEnum):
    """Which entries compete for one quota."""

    CELL = 0  # those of one label and one rival
    CLASS = 1
    ALL = 2
    TAG = 3  # those of both classes of one tag


class Collision(IntEnum):
    """What a row that is confident in several classes is counted as."""

    ARGMAX = 0
    CONFIDENT = 1  # the likeliest of those classes
    ALWAYS_ARGMAX = 2  # also a row that is confident in none: the joint is then the confusion matrix


class Fault(IntEnum):
    """What is wrong with a row's values."""

    NONE = 0
    FAILED = 1  # NaN, an infinity or nothing positive
    OUT_OF_RANGE = 2  # finite values, but one is too far from [0, 1] for rounding
