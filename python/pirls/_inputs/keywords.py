"""The keywords that stand for others: an exposure, a family's parameters, and `missing`."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pirls._data.arrays import downloaded, host_array, on_device
from pirls._data.labels import index_of
from pirls._errors import ArgumentError, choose, listing
from pirls._expressions.exposure import Exposure, log_exposure
from pirls._family import Family, as_family

_Plan = TypeVar("_Plan")

PARAMETERS = ("theta", "power", "nu", "sigma")


def with_exposure(offset: Any, exposure: Any, family: Family) -> Any:
    """The `offset` that the two arguments stand for."""
    if exposure is None:
        return offset
    if offset is not None:
        raise ArgumentError(
            "`exposure` and `offset` are both given. Fix: put the other offset in the formula, as "
            "offset(x), or add the log of the exposure to it."
        )
    if family.link not in ("log", "cloglog", "custom"):
        raise ArgumentError(
            f"an exposure multiplies the mean only under the log link, and this is {family.link}. "
            'Fix: use link="log", or give `offset`.'
        )
    if isinstance(exposure, str):
        return Exposure(exposure)
    for lazily in "map_partitions", "map_blocks":  # Dask's
        if hasattr(exposure, lazily):
            return getattr(exposure, lazily)(log_exposure)
    if on_device(exposure):
        return log_exposure(downloaded(exposure, "exposure"))
    values = host_array(exposure, "exposure").astype(float)
    if (labels := index_of(exposure)) is None:
        return log_exposure(values, np.arange(len(values)) if values.ndim else None)
    columns = [exposure.columns] if values.ndim == 2 else []
    return type(exposure)(log_exposure(values, labels), labels, *columns)


def family_of(family: str | Family, link: str | None, keywords: Any) -> Family:
    """With the parameters that are among the keywords, which lose them."""
    chosen = as_family(family, link)
    given = keywords and {name: keywords.pop(name) for name in PARAMETERS if name in keywords}
    return chosen.with_params(**given) if given else chosen


def refuse_unknown(keywords: Any, function: str) -> None:
    if keywords:
        raise TypeError(
            f"there is no keyword {listing([*keywords])}. Fix: see help(pirls.{function})."
        )


def with_missing(plan_for: Callable[..., _Plan], missing: str) -> Callable[..., _Plan]:
    if not choose("missing", missing, ("drop", "level")):
        return plan_for

    def keeping(*arguments: Any) -> _Plan:
        plan: Any = plan_for(*arguments)
        plan.recipe.missing_is_level = True
        return plan  # type: ignore[no-any-return]

    return keeping
