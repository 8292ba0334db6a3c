"""Images, in which each pixel has one class."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _output
from .._describe.grouped import images
from .._describe.inferred import Inferred
from .._digest.close_rows import CloseRows
from .._errors import InputError, Option, printable
from .._map.flagger import Flagger
from .._options import InputOptions, Inputs
from .._read.description import Description
from .._read.overview import Overview
from .._read.schema import Schema
from .._reduce.alignment.chance import check_all_rows
from .._reduce.alignment.columns import check_columns
from .._reduce.alignment.images import ImageSample, check_images, check_orientation
from .._reduce.alignment.runs import FEWEST_RUNS, RunSample
from .._reduce.base import Reducer, SharedPass
from .._reduce.counts import Counts
from .._reduce.group_scores import GroupScores, SoftminOfImages
from .._reduce.joint import Joint
from .base import N_NAMED, AlignmentChecks, Task

if TYPE_CHECKING:
    from .._output.group_tables import RankedGroups
    from .._result.result import Result


class MaskChecks:
    """The checks of alignment for masks."""

    def __init__(self, overview: Overview, close_rows: CloseRows) -> None:
        self._runs = RunSample(close_rows, overview.n_rows, FEWEST_RUNS)  # no stretch is looked for, so few will do
        self._images = ImageSample(close_rows, overview)
        self.samples = (self._runs, self._images)

    def run(self, engine: Reducer, joint: Joint, found: SharedPass, has_mean_thresholds: bool) -> list[str]:
        check_orientation(found[self._images])
        check_columns(joint, engine.overview.names)
        check_images(found[self._images])
        check_all_rows(joint.counted, found[self._runs], engine.overview)
        return []


class ImagePlace(NamedTuple):
    """Where an image lies among the flat rows, and its size."""

    start: int
    height: int
    width: int


class ImageViews(Sequence[Any]):
    """An array for each of some images that differ in size."""

    def __init__(self, places: list[ImagePlace], flat: Any) -> None:
        self._places = places
        self._flat = flat

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, image: int | slice) -> Any:
        if isinstance(image, slice):
            return ImageViews(self._places[image], self._flat)
        start, height, width = self._places[image]
        return self._flat[start : start + height * width].reshape(height, width)

    def __repr__(self) -> str:
        return f"<{len(self):,} arrays, one for each image>"


class Segmentation(Task):
    """Each pixel is a row, and each image a group. The issues are regions, as the flagged pixels are too many."""

    name = "segmentation"
    unit = "pixel"
    group = "image"
    expected_labels = "N x H x W masks"
    expected_values = "N x K x H x W or N x H x W x K values"
    default_method = "prune_by_count"
    takes_tables = False
    takes_top_k = False

    def require_supported(self, inputs: Inputs, options: InputOptions) -> None:
        if options.shown:
            raise InputError(
                t"{Option('show_cols')} is not for masks. Give the images ids, and join `groups` on those."
            )
        super().require_supported(inputs, options)

    def infer(self, inputs: Inputs, options: InputOptions) -> Inferred:
        return images.infer(self, inputs, options)

    def open(self, inputs: Inputs, schema: Schema) -> Description:
        return images.open_as(inputs, schema)

    def alignment_checks(self, overview: Overview, close_rows: CloseRows) -> AlignmentChecks:
        return MaskChecks(overview, close_rows)

    def group_scores(self, overview: Overview) -> SoftminOfImages:
        return SoftminOfImages(overview.n_groups)

    def rank_groups(self, engine: Reducer, joint: Joint, flagger: Flagger, scores: GroupScores) -> RankedGroups:
        return _output.regions.ranked_with_regions(engine, joint, flagger, scores)

    def shaper(self, result: Result) -> Callable[[Any], object]:
        if result.group_shape:
            return super().shaper(result)
        in_order = result.groups.sort_by("group")
        heights = in_order["height"].to_numpy()
        widths = in_order["width"].to_numpy()
        starts = np.cumsum(heights * widths) - heights * widths
        places = map(ImagePlace, starts.tolist(), heights.tolist(), widths.tolist(), strict=True)
        return partial(ImageViews, list(places))

    def estimated_errors(self, counts: Counts) -> None:
        return None  # the joint counts every border that a model blurs

    def noise_lines(self, result: Result) -> list[str]:
        shares = result.output.highlights.class_issues / np.maximum(result.counts.given_sizes, 1)
        most_flagged = (-shares).argsort(kind="stable")[: min(np.count_nonzero(shares), N_NAMED)]
        classes = [f"{printable(result.name_of(index))} ({shares[index]:.1%})" for index in most_flagged]
        return [f"Most flagged classes: {', '.join(classes)}"] if classes else []

    def require_cleanable(self, action: str, has_decisions: bool) -> None:
        raise InputError("Masks cannot be cleaned. Leave out the worst images of `groups`, or the pixels of `mask`.")
