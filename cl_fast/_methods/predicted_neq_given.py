"""Flags every suspect, that is, each row whose argmax is not its label."""

from .._kernels.entries import SUSPECT
from .._map.flagger import Flagger
from .._reduce.base import Reducer
from .._reduce.joint import Joint
from .shared import MethodSettings, flagger_of


def flagger(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    return flagger_of(settings, joint.close_rows, SUSPECT)
