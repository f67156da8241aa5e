"""A `pirls.Data` of a frame serves any formula, and works out nothing twice."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pirls
from pirls._expressions import values

BACKENDS = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]


@pytest.fixture
def gappy(frame):
    frame.loc[frame.index[::7], "z"] = np.nan
    frame.loc[frame.index[::7], "b"] = "only beside gaps"
    return frame.assign(unused=pd.Timestamp(0))


def assert_same(fit, expected):
    assert (fit.names, fit.dropped) == (expected.names, expected.dropped)
    assert_array_equal(fit.coef, expected.coef)
    assert_allclose(fit.residuals(), expected.residuals(), 1e-11)


@pytest.mark.parametrize("backend", BACKENDS)
def test_formulas_share_what_was_coded(gappy, backend, monkeypatch):
    formulas = "y ~ x + b", "y ~ scale(z) + b + C(k)", "y ~ b * x + np.log(z)", "y ~ x + b"
    expected = [pirls.glm(each, gappy, "poisson", backend=backend) for each in formulas]
    coded, factorize = [], values.factorize
    monkeypatch.setattr(values, "factorize", lambda x: coded.append(x) or factorize(x))
    data = pirls.Data(gappy, backend=backend)
    fits = [pirls.glm(each, data, "poisson") for each in formulas * 2]
    assert len(coded) == 2
    for fit, plain in zip(fits, expected * 2, strict=True):
        assert_same(fit, plain)
        assert fit.backend == backend
    assert_array_equal(fits[5].predict(gappy[:9]), expected[1].predict(gappy[:9]))
    assert_allclose(fits[5].predict(data), expected[1].predict(gappy))
    assert_allclose(*(each.cov("cluster", groups="a") for each in (fits[1], expected[1])))


def test_only_the_latest_design_is_held(gappy):
    data = pirls.Data(gappy)
    first, again = (pirls.glm("y ~ z + a", data, each) for each in ("poisson", "gaussian"))
    assert first._training[0].open() is again._training[0].open()
    pirls.glm("y ~ z", data)
    assert first._training[0].handle.data is None
    assert_same(first, pirls.glm("y ~ z + a", gappy, "poisson"))


def test_what_the_caller_changes_is_read_again(gappy):
    data, names = pirls.Data(gappy), {"w": np.zeros(400), "shifts": [0]}
    formula = "y ~ I(k ** power) + w + I(x > shifts[0]) + f(z)"
    for power in 1, 2:
        names["w"][:] = np.arange(400) % (power + 5)
        names["shifts"][0] = power / 3
        names |= {"power": power, "f": lambda x, power=power: x**power}
        weights = np.where(np.arange(400) == power, np.nan, power)
        assert_same(*(pirls.glm(formula, d, context=names, weights=weights) for d in (data, gappy)))


def test_old_expressions_and_the_table_are_let_go(frame):
    data = pirls.Data(frame)
    for k in range(12):
        pirls.glm(f"y ~ I(x + {k})", data, context={})
    assert len(data._table.store._kept) <= 10
    store = weakref.ref(data._table.store)
    gc.disable()
    del data
    gc.enable()
    assert store() is None


def test_the_other_calls_take_one(gappy):
    data = pirls.Data(gappy)
    for call, formula in (pirls.glm_path, "y ~ z + b"), (pirls.glm_many, "y + k ~ z + b"):
        assert_array_equal(call(formula, data).coef, call(formula, gappy).coef)
    few = gappy[["y", "x", "c"]]
    assert_same(pirls.fit(pirls.Data(few), "y"), pirls.fit(few, "y"))
    with pytest.raises(pirls.ArgumentError, match="holds an array"):
        pirls.glm("y ~ x", pirls.Data(np.eye(3)))


@pytest.mark.gpu
def test_a_later_formula_takes_its_columns_from_the_device(frame):
    columns = {name: frame[name].to_numpy(copy=True) for name in ("x", "z", "y")}
    expected = pirls.glm("y ~ z + x", frame, "poisson", backend="gpu")
    data = pirls.Data(columns, backend="gpu")
    pirls.glm("y ~ x + z", data, "poisson")
    for column in columns.values():
        column[1:-1] = column[-2:0:-1] + 1
    assert_array_equal(pirls.glm("y ~ z + x", data, "poisson").coef, expected.coef)
    assert pirls.glm("y ~ z + x", columns, "poisson", backend="gpu").deviance != expected.deviance


@pytest.mark.gpu
def test_a_table_stays_on_the_device_until_the_next_fit(frame):
    first = pirls.glm("y ~ x + a", frame, "poisson", backend="gpu")
    assert first._training[0].open() is first._training[0].open()
    second = pirls.glm("y ~ x", frame, "poisson", backend="gpu")
    assert first._training[0].handle.data is None
    assert_allclose(second.predict(backend="gpu"), second.predict(backend="cpu"))
    assert second._training[0].handle.data is None


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_columns_and_codes_from_the_device(frame, library):
    module = pytest.importorskip(library)
    options = {"device": "cuda"} if library == "torch" else {}
    names = "y", "x", "k", "flag"
    columns = {name: module.asarray(frame[name].to_numpy(copy=True), **options) for name in names}
    formula = "y ~ x * C(k) + C(flag)"
    fit = pirls.glm(formula, pirls.Data(columns, backend="gpu"), "poisson")
    assert_same(fit, pirls.glm(formula, frame, "poisson", backend="gpu"))
    assert_allclose(fit.predict(columns), fit.predict())
