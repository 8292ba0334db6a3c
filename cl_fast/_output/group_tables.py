"""The table of sentences or images. It is small, so every engine has it on the driver."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._kernels import ranking
from .._map.flagger import Flagger
from .._map.group_issues import CountGroupIssues
from .._reduce.base import Reducer
from .._reduce.group_scores import GroupScores
from .base import GatheredIssues
from .tables import table_of, wrap


class RankedGroups(NamedTuple):
    """The groups, worst first, and the issues if the pass that counted them has gathered them too."""

    table: pa.Table
    issues: GatheredIssues | None = None


def ranked_by_issues(engine: Reducer, flagger: Flagger, scored: GroupScores) -> RankedGroups:
    """Count the issues of each group, in a pass, and return the groups worst first."""
    order = ranking.ascending(scored.scores, 1)
    [counts] = engine.reduce(CountGroupIssues(flagger, len(order)))
    return RankedGroups(group_table(scored, counts, order))


def id_column(scored: GroupScores, groups: np.ndarray) -> dict[str, pa.Array]:
    """Return the column `id` for these groups, or no column if they have no ids."""
    return {} if scored.ids is None else {"id": scored.ids.take(wrap(groups))}


def group_table(scored: GroupScores, issues: np.ndarray, order: np.ndarray) -> pa.Table:
    """Return a row for each group in `order`. `issues` has how many each has, in their own order."""
    columns = {"score": scored.scores, "issues": issues, "size": scored.sizes}
    if scored.shapes is not None:
        columns |= {"height": scored.shapes[:, 0], "width": scored.shapes[:, 1]}
    in_order = {name: column[order] for name, column in columns.items()}
    return table_of({"group": order} | id_column(scored, order) | in_order)
