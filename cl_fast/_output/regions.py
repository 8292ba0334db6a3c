"""The issues of images, as regions of pixels, and the small pictures of the worst images."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from .._kernels import ranking
from .._kernels.group_sums import ONE
from .._map.examples import Highlights
from .._map.flagger import Flagger
from .._map.regions import PREVIEWS, FindRegions, Preview
from .._reduce.base import Reducer
from .._reduce.group_scores import GroupScores
from .._reduce.joint import Joint
from .base import GatheredIssues
from .group_tables import RankedGroups, group_table, id_column
from .tables import LabelNames, table_of, wrap

BOX = ("top", "left", "bottom", "right")
LISTED_REGIONS = 3  # under a preview
LISTED_FIELDS = ("label", "suggested", "pixels")  # of each of those
PREVIEW_ARRAYS = ("given", "predicted", "flagged", "largest")  # each is saved as a flat list


def ranked_with_regions(engine: Reducer, joint: Joint, flagger: Flagger, scored: GroupScores) -> RankedGroups:
    """Find the flagged regions of each image, in a pass. Return them, with the images worst first."""
    assert scored.shapes is not None
    order = ranking.ascending(scored.scores, 1)
    shown = {image: tuple(scored.shapes[image].tolist()) for image in order[:PREVIEWS].tolist()}
    [regions] = engine.reduce(FindRegions(flagger, joint.close_rows, shown))
    records = regions.records
    image_issues = np.bincount(records["image"], records["pixels"], len(order)).astype(np.int64)
    class_issues = np.bincount(records["label"], records["pixels"], len(joint.thresholds)).astype(np.int64)
    table = _region_table(records, scored, LabelNames(engine.overview.names))
    previews = [_with_largest_regions(preview, records) for preview in regions.previews]
    issues = GatheredIssues(table, Highlights(class_issues, examples=[], previews=previews))
    return RankedGroups(group_table(scored, image_issues, order), issues)


def _largest_first(records: np.ndarray) -> np.ndarray:
    return records[(-records["pixels"]).argsort(kind="stable")]


def _region_table(records: np.ndarray, scored: GroupScores, names: LabelNames) -> pa.Table:
    """Return the regions as users get them, the largest first."""
    records = _largest_first(records)
    return table_of(
        {
            "image": records["image"],
            **id_column(scored, records["image"]),
            "given_label": names.labels(records["label"]),
            "suggested_label": names.labels(records["suggested"]),
            "pixels": records["pixels"],
            **{side: records[side] for side in BOX},
            "score": records["score_sum"] / ONE / records["pixels"],
        }
    )


def _with_largest_regions(preview: Preview, records: np.ndarray) -> Preview:
    """Return a preview with the largest regions of its image. The records are in the order of their images."""
    start, stop = records["image"].searchsorted([preview.image, preview.image + 1])
    largest = _largest_first(records[start:stop])[:LISTED_REGIONS]
    return preview._replace(largest=np.stack([largest[name] for name in LISTED_FIELDS], axis=1))


def preview_table(previews: Sequence[Preview]) -> pa.Table:
    """Return the previews as they are saved, with a row for each."""
    columns = {
        "image": np.array([preview.image for preview in previews]),
        "width": np.array([preview.given.shape[1] for preview in previews]),
    }
    for name in PREVIEW_ARRAYS:
        arrays = [getattr(preview, name).reshape(-1) for preview in previews]
        offsets = np.cumsum([0, *map(len, arrays)], dtype=np.int32)
        columns[name] = pa.ListArray.from_arrays(wrap(offsets), wrap(np.concatenate(arrays, dtype=np.int64)))
    return table_of(columns)


def previews_from(table: pa.Table) -> list[Preview]:
    """Return the previews that `preview_table` was given."""
    return [_preview_at(table, row) for row in range(len(table))]


def _preview_at(table: pa.Table, row: int) -> Preview:
    width = table["width"][row].as_py()
    flat = {name: table[name][row].values.to_numpy() for name in PREVIEW_ARRAYS}
    return Preview(
        image=table["image"][row].as_py(),
        given=flat["given"].reshape(-1, width),
        predicted=flat["predicted"].reshape(-1, width),
        flagged=flat["flagged"].reshape(-1, width).astype(bool),
        largest=flat["largest"].reshape(-1, len(LISTED_FIELDS)),
    )
