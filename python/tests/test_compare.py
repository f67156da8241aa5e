"""`compare` gives only real likelihood-ratio tests, and likelihoods count the trials."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import pirls


@pytest.fixture(params=["memory", "pickle", "stream", "one pickle"])
def compare(request, tmp_path):
    """Compares two Poisson fits, each given as its formula, its data and any keywords."""

    def fit(k, formula, data, options=()):
        if request.param == "stream":
            data.to_parquet(data := tmp_path / f"{k}.parquet")
        made = pirls.glm(formula, data, "poisson", batch_rows=150 + k, **dict(options))
        is_saved = request.param == "pickle" or (request.param == "one pickle" and k)
        return pickle.loads(pickle.dumps(made)) if is_saved else made

    return lambda smaller, larger: pirls.compare(fit(0, *smaller), fit(1, *larger))


@pytest.mark.parametrize(
    ("smaller", "larger", "df"),
    [
        ("1", "x", 1),
        ("x", "b + x", 3),
        ("0 + a", "a + x", 1),
        ("x", "0 + x + b", 3),
        ("a + c", "0 + c:a", 2),
        ("x + c", "c + x:c", 1),
        ("scale(x) + offset(log(z))", "scale(x) + c + offset(log(z))", 1),
    ],
)
def test_nested_terms(frame, compare, smaller, larger, df):
    test = compare((f"y ~ {smaller}", frame), (f"y ~ {larger}", frame))
    small, large = (pirls.glm(f"y ~ {each}", frame, "poisson") for each in (smaller, larger))
    gain = small.deviance - large.deviance
    assert_allclose([test.statistic, test.df, test.p_value], [gain, df, stats.chi2.sf(gain, df)])


def test_what_is_not_nested_is_refused(frame, compare):
    def shifted(by):
        return {"context": {"by": by}}

    noise = frame.assign(z=frame.z.to_numpy()[::-1])
    for smaller, larger in (
        (("y ~ z", frame), ("y ~ x + b", frame)),
        (("y ~ x", frame), ("y ~ z + b", frame)),
        (("y ~ 1", frame), ("y ~ 0 + z + k + x", frame)),
        (("y ~ 1", frame), ("y ~ x", frame, {"offset": "log(z)"})),
        (("y ~ offset(log(z))", frame), ("y ~ x", frame)),
        (("y ~ 1", frame), ("y ~ x", frame, {"weights": "z"})),
        (("k ~ 1", frame), ("y ~ x", frame)),
        (("y ~ 1", frame.assign(y=frame.y.to_numpy()[::-1])), ("y ~ x", frame)),
        (("y ~ z", noise), ("y ~ z + x", frame)),
        (("y ~ z", frame[:200]), ("y ~ z + x", frame[200:])),
        (("y ~ log(z + by)", frame, shifted(9)), ("y ~ log(z + by) + x", frame, shifted(0))),
    ):
        with pytest.raises(pirls.ArgumentError, match="Fix: "):
            compare(smaller, larger)


def test_rows_in_memory_show_any_nesting(frame):
    larger = pirls.glm("y ~ x + z", frame, "poisson")
    for formula, df in ("y ~ I(x + z)", 1), ("y ~ x + offset(z / 9)", 1), ("y ~ 0 + x", 2):
        smaller = pirls.glm(formula, frame, "poisson")
        test = pirls.compare(smaller, larger)
        assert_allclose([test.statistic, test.df], [smaller.deviance - larger.deviance, df])


def test_saved_fits_to_arrays_are_refused(counts):
    X, y = counts
    fits = pirls.fit(X[:, :2], y), pirls.fit(X, y)
    assert pirls.compare(*fits).df == 2
    with pytest.raises(pirls.ArgumentError, match="in memory"):
        pirls.compare(*pickle.loads(pickle.dumps(fits)))


def test_fits_that_dropped_different_rows_are_refused(frame):
    frame["event"] = (frame.k > 2).astype(float)
    for name, row in zip("xz", frame.index[frame.event == 1], strict=False):
        frame.loc[row, name] = np.nan
    larger = pirls.glm("event ~ z + b", frame, "binomial")
    with pytest.raises(pirls.ArgumentError, match="dropped different rows"):
        pirls.compare(pirls.glm("event ~ x", frame, "binomial"), larger)
    assert pirls.compare(pirls.glm("event ~ z", frame, "binomial"), larger).df == 3


def test_the_error_states_both_parameters(frame):
    smaller = pirls.glm("y ~ 1", frame, pirls.Family("tweedie", power=1.4))
    with pytest.raises(pirls.ArgumentError, match=r"1\.4.*1\.6|1\.6.*1\.4"):
        pirls.compare(smaller, pirls.glm("y ~ x", frame, pirls.Family("tweedie", power=1.6)))


def test_firth_fits_get_the_penalized_ratio(frame):
    frame = frame[:40]
    X, y = np.column_stack([np.ones(40), frame.x]), frame.flag.to_numpy()

    def objective(coef):
        mu = special.expit(X @ coef)
        information = X.T @ (X * (mu * (1 - mu))[:, None])
        return -2 * stats.bernoulli.logpmf(y, mu).sum() - np.linalg.slogdet(information)[1]

    fits = [pirls.glm(each, frame, "binomial", firth=True) for each in ("flag ~ 1", "flag ~ x")]
    held = optimize.minimize_scalar(lambda intercept: objective([intercept, 0]), tol=1e-10)
    assert_allclose(pirls.compare(*fits).statistic, held.fun - objective(fits[1].coef), 1e-7)


def test_weights_repeat_rows_of_trials(frame, tmp_path):
    frame = frame.assign(lost=frame.k - 1, w=np.arange(400) % 3)
    frame.to_parquet(tmp_path / "data.parquet")
    formula = "y + lost ~ s(x, k=5)"
    fit = pirls.glm("y + lost ~ x", frame, "binomial", weights="w")
    loglik = frame.w @ stats.binom.logpmf(frame.y, frame.y + frame.lost, fit.predict())
    assert_allclose([fit.loglik, fit.aic], [loglik, 4 - 2 * loglik])
    whole = pirls.glm(formula, frame, "binomial", weights="w")
    streamed = pirls.glm(formula, tmp_path / "data.parquet", "binomial", weights="w", batch_rows=90)
    for each in streamed, pickle.loads(pickle.dumps(streamed)):
        for name in "loglik", "aic", "criterion":
            assert_allclose(getattr(each, name), getattr(whole, name), 1e-7)


@pytest.mark.parametrize("family", ["poisson", "quasipoisson"])
def test_a_smooth_that_is_a_line_is_not_significant(family):
    x = np.repeat(np.linspace(0, 1, 50), 2)
    data = {"x": x, "y": np.exp(3 + x) + np.tile([-4, 4], 50)}
    test = pirls.compare(pirls.glm("y ~ x", data, family), pirls.glm("y ~ s(x)", data, family))
    assert test.p_value > 0.99
