"""What a result holds of sentences or images. It is small, so every engine has it on the driver."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._kernels import ranking
from .._kernels.group_sums import ONE
from .._map.examples import Highlights
from .._map.flagger import Flagger
from .._map.regions import PREVIEWS, FindRegions, Preview, Regions
from .._map.sentences import CountSentenceIssues
from .._reduce.base import Reducer
from .._reduce.group_scores import GroupScores
from .._reduce.joint import Joint
from .tables import Labels, table_of, wrap

BOX = ("top", "left", "bottom", "right")
LISTED_REGIONS = 3  # under a preview


class PixelIssues(NamedTuple):
    """The flags of a segmentation, without a record for each pixel."""

    table: pa.Table
    highlights: Highlights

    @property
    def n_issues(self) -> int:
        return int(self.highlights.class_issues.sum())


def rank_groups(
    engine: Reducer, joint: Joint, flagger: Flagger, scored: GroupScores
) -> tuple[pa.Table, PixelIssues | None]:
    """Makes the pass that counts their issues."""
    order = ranking.ascending(scored.scores, 1)
    if scored.shapes is None:
        [counts] = engine.reduce(CountSentenceIssues(flagger, len(order)))
        return _group_table(scored, counts, order), None
    shown = {image: tuple(scored.shapes[image].tolist()) for image in order[:PREVIEWS].tolist()}
    [regions] = engine.reduce(FindRegions(flagger, joint.close_rows, shown))
    counts, class_issues = (
        np.bincount(regions.records[name], regions.records["pixels"], size).astype(np.int64)
        for name, size in (("image", len(order)), ("label", len(joint.thresholds)))
    )
    table = _region_table(regions.records, scored, Labels(engine.overview.names))
    return _group_table(scored, counts, order), PixelIssues(table, Highlights(class_issues, [], _previews(regions)))


def _ids(scored: GroupScores, groups: np.ndarray) -> dict[str, pa.Array]:
    return {} if scored.ids is None else {"id": scored.ids.take(wrap(groups))}


def _group_table(scored: GroupScores, issues: np.ndarray, order: np.ndarray) -> pa.Table:
    columns = {"score": scored.scores, "issues": issues, "size": scored.sizes}
    if scored.shapes is not None:
        columns |= {"height": scored.shapes[:, 0], "width": scored.shapes[:, 1]}
    return table_of({"group": order} | _ids(scored, order) | {name: each[order] for name, each in columns.items()})


def _largest_first(records: np.ndarray) -> np.ndarray:
    return records[(-records["pixels"]).argsort(kind="stable")]


def _region_table(records: np.ndarray, scored: GroupScores, labels: Labels) -> pa.Table:
    records = _largest_first(records)
    columns = {"image": records["image"]} | _ids(scored, records["image"])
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
