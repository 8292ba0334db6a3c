"""The passes that an audit makes for the verdicts that it is given."""

from collections.abc import Sequence

from .._reduce.base import Reducer
from .._reduce.joint import Joint
from . import audited, checksums, finding, matching
from .decisions import Line
from .state import MOST_LISTED_ROWS, Review
from .verdicts import reviewed_rows


def review_of(engine: Reducer, joint: Joint, lines: Sequence[Line]) -> Review:
    """Match the verdicts with their rows, and collect the disputed rows for the report."""
    overview = engine.overview
    wanted = finding.Wanted.of([line.verdict for line in lines], overview.has_ids)
    [rows] = engine.reduce(finding.FindRows(wanted, overview.n_classes))
    data = audited.AuditedData(overview.n_rows, overview.names, joint.class_sizes, overview.has_ids)

    numbers = {line.verdict.row for line in checksums.lines_to_check(lines, data)}
    if overview.shown and (to_check := [row for row in rows if row.number in numbers]):
        [described] = engine.reduce(finding.DescribeRows(to_check, overview))
        checksums.require_same_examples(lines, checksums.checksums_in(described, overview.columns), data)

    matches = matching.match_verdicts(lines, rows, data)
    disputed = [each.row for each in reviewed_rows(matches) if each.is_disputed]
    if not disputed:
        return Review(matches)
    [described] = engine.reduce(finding.DescribeRows(disputed[:MOST_LISTED_ROWS], overview))
    return Review(matches, disputed_rows=described)
