"""What becomes of a factor's value that is missing, or that the training rows did not have."""

from dataclasses import replace

import numpy as np
from formulaic.transforms.contrasts import CustomContrasts, TreatmentContrasts

from pirls._data.coding import code_type
from pirls._data.levels import Levels
from pirls._expressions.values import Factor, Values

MISSING = "(missing)"
UNSEEN = ("error", "nan", "reference")

_ONLY_MISSING = Levels([MISSING])


def place_of_missing(levels: Levels) -> int:
    """Its position among the levels, or -1."""
    if getattr(levels.values, "inferred_type", None) in ("integer", "floating"):
        return -1
    return int(_ONLY_MISSING.among(levels)[0])


def missing_as_level(values: Values) -> Values:
    """Numbers stay as they are."""
    if not (isinstance(values, Factor) and values.has_gaps):
        return values
    levels = values.levels.union(_ONLY_MISSING)
    codes = values.codes.astype(code_type(len(levels)))
    codes[codes < 0] = place_of_missing(levels)
    declared = values.declared and values.declared.union(_ONLY_MISSING)
    return replace(values, codes=codes, levels=levels, declared=declared)


def base_level(factor: Factor, levels: Levels) -> int:
    """That which treatment contrasts leave out, and under any others the first."""
    is_treatment = isinstance(factor.contrasts, TreatmentContrasts)
    return int(factor.contrasts._find_base_index(levels)) if is_treatment else 0


def without_unseen(factor: Factor, levels: Levels, unseen: str, has_all: bool) -> Factor:
    """Among the model's levels. Others become missing, or else the reference.

    If the factor `has_all` its columns beside an intercept, the reference is to have none of them.
    """
    table = factor.levels.among(levels)
    if table.min(initial=0) >= 0:
        return factor
    is_blank = unseen == "reference" and has_all
    is_blank &= not isinstance(factor.contrasts, CustomContrasts)
    if unseen == "reference":
        table = np.where(table >= 0, table, len(levels) if is_blank else base_level(factor, levels))
    codes = np.append(table, -1).astype(code_type(len(levels) + 1))[factor.codes]
    return replace(factor, codes=codes, levels=levels, has_blank=is_blank)
