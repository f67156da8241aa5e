"""Generalized linear models by penalized IRLS, on the GPU and the CPU.

`glm` fits a formula to a data frame, and `fit` a design matrix. Both return a `Fit`. Each has a
`_path` form for the lasso, and a `_many` form for many responses.
"""

from typing import TYPE_CHECKING

from pirls import _core
from pirls._errors import (
    AliasWarning,
    ArgumentError,
    BoundaryWarning,
    CompileError,
    DataError,
    Error,
    FitWarning,
    FormulaError,
    GPUError,
    IterationLimitWarning,
    LimitError,
    NoGPUError,
    OutOfMemoryError,
    SeparationWarning,
    SourceError,
    StalledWarning,
    StartError,
)
from pirls._family import Family
from pirls._fitting import fit, glm
from pirls._inputs.arguments import Progress
from pirls._inputs.data import Data
from pirls._many import ManyFits, fit_many, glm_many
from pirls._path import fit_path, glm_path
from pirls._results.beside import side_by_side
from pirls._results.byrow import Prediction
from pirls._results.compare import compare
from pirls._results.fit import Fit
from pirls._results.path import Path
from pirls._results.summary import Summary
from pirls._results.tails import Comparison
from pirls._rows import Check, Report, Rows, Terms
from pirls._runtime import Settings, configure, probe

__version__: str = _core.VERSION

# The estimators are left out, so that `from pirls import *` works without scikit-learn.
__all__ = [
    "AliasWarning",
    "ArgumentError",
    "BoundaryWarning",
    "Check",
    "Comparison",
    "CompileError",
    "Data",
    "DataError",
    "Error",
    "Family",
    "Fit",
    "FitWarning",
    "FormulaError",
    "GPUError",
    "IterationLimitWarning",
    "LimitError",
    "ManyFits",
    "NoGPUError",
    "OutOfMemoryError",
    "Path",
    "Prediction",
    "Progress",
    "Report",
    "Rows",
    "SeparationWarning",
    "Settings",
    "SourceError",
    "StalledWarning",
    "StartError",
    "Summary",
    "Terms",
    "compare",
    "configure",
    "fit",
    "fit_many",
    "fit_path",
    "glm",
    "glm_many",
    "glm_path",
    "probe",
    "side_by_side",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__

if TYPE_CHECKING:
    from pirls._sklearn import GLMClassifier as GLMClassifier
    from pirls._sklearn import GLMClassifierCV as GLMClassifierCV
    from pirls._sklearn import GLMRegressor as GLMRegressor
    from pirls._sklearn import GLMRegressorCV as GLMRegressorCV
else:

    def __getattr__(name: str) -> type:
        if name in ("GLMClassifier", "GLMClassifierCV", "GLMRegressor", "GLMRegressorCV"):
            from pirls import _sklearn

            return getattr(_sklearn, name)
        raise AttributeError(f"module 'pirls' has no attribute {name!r}")
