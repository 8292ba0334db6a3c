"""Flags the suspects that the confident joint counts off its diagonal."""

from .._kernels.entries import OFF_DIAGONAL, SUSPECT
from .._map.flagger import Flagger
from .._reduce.base import Reducer
from .._reduce.joint import Joint
from .shared import MethodSettings, flagger_of


def flagger(engine: Reducer, joint: Joint, settings: MethodSettings) -> Flagger:
    return flagger_of(settings, joint.close_rows, SUSPECT | OFF_DIAGONAL)
