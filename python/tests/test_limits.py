"""Fits with several predictors whose optimum is at infinity, over many small samples."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pirls

pytestmark = pytest.mark.filterwarnings("ignore::pirls.FitWarning")
TERMS = "a + b + c + g"


def draw(rng: np.random.Generator, n: int) -> pd.DataFrame:
    data = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    return data.assign(g=pd.Categorical(np.searchsorted([0.5, 0.8, 0.95], np.arange(n) / n)))


def test_a_level_of_zeros_diverges_and_leaves_the_rest_as_they_are() -> None:
    """Either mu or theta can explain it, so a step may leap far onto a plateau."""
    for seed in range(8):
        rng = np.random.default_rng(seed)
        data = draw(rng, 100)
        data["y"] = rng.negative_binomial(0.5, 0.5 / (0.5 + np.exp(1 + data.a / 2))) * (data.g != 3)
        fit, rest = (
            pirls.glm("y ~ a + g", rows, "negative_binomial", formulas={"theta": "a + g"})
            for rows in (data, data[data.g != 3].astype({"g": str}))
        )
        assert fit.outcome == "separation", seed
        kept = np.array(fit.names) != "g[T.3]"
        assert_allclose(fit.coef[kept], rest.coef, atol=1e-5, err_msg=str(seed))


def test_the_means_stay_finite_wherever_the_inflation_goes() -> None:
    for seed in range(8):
        rng = np.random.default_rng(seed)
        data = draw(rng, 100)
        counts = rng.poisson(np.exp(1 + data.a / 2))
        data["y"] = counts * (rng.random(100) > 1 / (1 + np.exp(4 - data.b)))
        fit = pirls.glm(f"y ~ {TERMS}", data, "zero_inflated_poisson", formulas={"zero": TERMS})
        assert np.isfinite(fit.se[np.array(fit.predictor) == "mu"]).all(), seed


def test_a_typed_shape_on_its_plateau_is_at_a_boundary() -> None:
    """In these samples nu gets so far that its curvature is all rounding."""
    family = pirls.Family.from_loglik(
        "lgamma((nu + 1) / 2) - lgamma(nu / 2) - log(nu * 3.141592653589793) / 2 - log(sigma)"
        " - (nu + 1) / 2 * log(1 + ((y - mu) / sigma)^2 / nu)",
        {"mu": "identity", "sigma": "log", "nu": "log"},
    )
    for seed in (0, 4, 6, 15):
        rng = np.random.default_rng(seed)
        data = draw(rng, 200)
        data["y"] = 1e6 * (data.a + rng.normal(size=200) * np.exp(data.b / 4))
        fit, built_in = (
            pirls.glm(f"y ~ {TERMS}", data, each, formulas={"sigma": TERMS})
            for each in (family, "student_t")
        )
        assert fit.outcome == built_in.outcome == "boundary", seed


def test_a_strong_signal_does_not_let_a_smooth_scale_collapse() -> None:
    """Under the constants alone, sigma is far too large to set the first multipliers by."""
    for seed in range(4):
        rng = np.random.default_rng(seed)
        data = draw(rng, 200)
        noise = rng.standard_t(100, 200) * np.exp(data.a / 2)
        data["y"] = 1e5 * (data.a + data.b + data.c) + noise
        fit = pirls.glm("y ~ s(a) + s(b) + c", data, formulas={"sigma": "s(a)"})
        assert fit.outcome == "converged", seed
        assert fit.edf < 12, seed
