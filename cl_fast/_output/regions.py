"""The issues of images, as regions of pixels, and the small pictures of the worst images."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from .._kernels import ranking
from .._kernels.group_sums import ONE
from .._map.examples import Highlights
from .._map.flagger import Flagger
from .._map.regions import PREVIEWS, FindRegions, Preview, Regions
from .._reduce.base import Reducer
from .._reduce.group_scores import GroupScores
from .._reduce.joint import Joint
from .base import GatheredIssues
from .group_tables import RankedGroups, group_table, id_column
from .tables import Labels, table_of, wrap

BOX = ("top", "left", "bottom", "right")
LISTED_REGIONS = 3  # under a preview


def ranked_with_regions(engine: Reducer, joint: Joint, flagger: Flagger, scored: GroupScores) -> RankedGroups:
    """Find the flagged regions of each image, in a pass. Return them, with the images worst first."""
    assert scored.shapes is not None
    order = ranking.ascending(scored.scores, 1)
    shown = {image: tuple(scored.shapes[image].tolist()) for image in order[:PREVIEWS].tolist()}
    [regions] = engine.reduce(FindRegions(flagger, joint.close_rows, shown))
    records = regions.records
    image_issues = np.bincount(records["image"], records["pixels"], len(order)).astype(np.int64)
    class_issues = np.bincount(records["label"], records["pixels"], len(joint.thresholds)).astype(np.int64)
    table = _region_table(records, scored, Labels(engine.overview.names))
    issues = GatheredIssues(table, Highlights(class_issues, [], _previews(regions)))
    return RankedGroups(group_table(scored, image_issues, order), issues)


def _largest_first(records: np.ndarray) -> np.ndarray:
    return records[(-records["pixels"]).argsort(kind="stable")]


def _region_table(records: np.ndarray, scored: GroupScores, labels: Labels) -> pa.Table:
    records = _largest_first(records)
    columns = {"image": records["image"]} | id_column(scored, records["image"])
    columns |= {"given_label": labels(records["label"]), "suggested_label": labels(records["suggested"])}
    columns |= {name: records[name] for name in ("pixels", *BOX)}
    return table_of(columns | {"score": records["score_sum"] / ONE / records["pixels"]})


def _previews(regions: Regions) -> list[Preview]:
    def largest(image: int) -> np.ndarray:
        records = regions.records[slice(*regions.records["image"].searchsorted([image, image + 1]))]
        records = _largest_first(records)[:LISTED_REGIONS]
        return np.stack([records[name] for name in ("label", "suggested", "pixels")], axis=1)

    return [preview._replace(largest=largest(preview.image)) for preview in regions.previews]


def preview_table(previews: Sequence[Preview]) -> pa.Table:
    def lists(name: str) -> pa.Array:
        arrays = [getattr(preview, name).reshape(-1) for preview in previews]
        offsets = np.cumsum([0, *map(len, arrays)], dtype=np.int32)
        return pa.ListArray.from_arrays(wrap(offsets), wrap(np.concatenate(arrays, dtype=np.int64)))

    images, widths = np.array([(preview.image, preview.given.shape[1]) for preview in previews]).T
    return table_of({"image": images, "width": widths} | {name: lists(name) for name in Preview._fields[1:]})


def previews_from(table: pa.Table) -> list[Preview]:
    def preview(at: int) -> Preview:
        width = table["width"][at].as_py()
        given, predicted, flagged, largest = (table[name][at].values.to_numpy() for name in Preview._fields[1:])
        given, predicted, flagged = (each.reshape(-1, width) for each in (given, predicted, flagged))
        return Preview(table["image"][at].as_py(), given, predicted, flagged.astype(bool), largest.reshape(-1, 3))

    return list(map(preview, range(len(table))))
