"""The response and the weights of new data, found as those of the training data were."""

from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from pirls._data.levels import Levels
from pirls._expressions.variable import Variable


class Observed(NamedTuple):
    """What was given as an array is left out."""

    response: Sequence[Variable] = ()
    weights: Variable | None = None
    events: Levels | None = None  # of a binary response that is a factor
    constants: Mapping[str, Any] = {}  # the caller's names in those, but for any that hold rows

    @classmethod
    def of(
        cls, response: Iterable[Any], weights: Any, events: Levels | None, outer: Mapping[str, Any]
    ) -> "Observed":
        named = [each for each in response if isinstance(each, Variable)]
        weights = weights if isinstance(weights, Variable) else None
        read = {str(name) for each in [*named, weights] if each for name in each.mentions()}
        values = {name: outer[name] for name in read if name in outer}
        constants = {
            name: each
            for name, each in values.items()
            if np.isscalar(each) or isinstance(each, ModuleType) or callable(each)
        }
        return cls(named, weights, events, constants)
