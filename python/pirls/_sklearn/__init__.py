"""Estimators for scikit-learn."""

try:
    from pirls._sklearn.estimators import (
        GLMClassifier,
        GLMClassifierCV,
        GLMRegressor,
        GLMRegressorCV,
    )
except ImportError as error:
    raise ImportError(
        "the estimators need scikit-learn 1.6 or later. Fix: pip install -U scikit-learn"
    ) from error

__all__ = ["GLMClassifier", "GLMClassifierCV", "GLMRegressor", "GLMRegressorCV"]

# Pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = "pirls"
