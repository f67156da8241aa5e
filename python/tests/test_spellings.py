"""Less usual ways to write a term follow the same rules as the usual ones."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pirls


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    columns = {"x": rng.normal(size=200), "k": rng.integers(1, 13, 200), "y": rng.poisson(3, 200)}
    days = pd.to_datetime(rng.integers(0, 300, 200), unit="D")
    frame = pd.DataFrame(columns | {"m": rng.integers(1, 13, 200), "day": days})
    return frame.assign(gaps=frame.x.mask(frame.index % 9 == 4))


@pytest.mark.parametrize(
    "term",
    [
        "hashed(k, 3)",
        "I(k.astype(str).str.len())",
        "I(k.astype(str).str.len() * m.astype(str).str.len())",
        "poly(k.astype(str).str.len() + x, 2)",
        "s(k.astype(str).str.len() + x)",
        "log(k)",
    ],
)
def test_a_fraction_in_one_new_row_leaves_the_others_whole(data, term):
    fit = pirls.glm(f"y ~ {term}", data)
    new = pd.DataFrame({"k": [7, 2.5, 11, np.nan, 3], "m": [1, 2, 3.5, 4, 12], "x": 0.5})
    alone = [fit.predict(new[row : row + 1])[0] for row in range(len(new))]
    assert_allclose(fit.predict(new), alone, 1e-12)
    assert_allclose(alone[0], fit.predict({"k": 7, "m": 1, "x": 0.5}), 1e-12)


def test_the_unseen_level_is_the_one_with_the_fraction(data):
    with pytest.raises(pirls.DataError, match=r"row 1.*'2\.5'"):
        pirls.glm("y ~ k.astype(str)", data).predict({"k": [7, 2.5]})


@pytest.mark.parametrize(
    ("term", "meant"),
    [
        ("I(k << 62)", lambda d: d.k * 2.0**62),
        ("gaps.fillna(np.median(gaps))", lambda d: d.gaps.fillna(d.gaps.median())),
        ("I(x > np.percentile(gaps, 30))", lambda d: d.x > d.gaps.quantile(0.3)),
        ("I(day.dt.isocalendar().week)", lambda d: d.day.dt.isocalendar().week),
    ],
)
def test_a_term_is_what_it_means(data, term, meant):
    fit, expected = pirls.glm(f"y ~ {term}", data), pirls.glm("y ~ v", data.assign(v=meant))
    assert_allclose(fit.coef, expected.coef, 1e-9)
    assert_allclose(fit.predict(data[4:5]), expected.predict()[4:5], 1e-9)


def test_a_part_of_a_missing_value_is_missing(data):
    data.loc[4, "day"] = pd.NaT
    fit = pirls.glm("y ~ I(day.dt.isocalendar().week) + I(day.dt.isocalendar()['day'])", data)
    assert_allclose(fit.predict(data[3:5]), [fit.predict()[3], np.nan])
    assert np.isnan(fit.predict(data[4:5])).all()


def test_a_response_that_is_read_through_its_frame_is_no_predictor(data):
    data = data[["y", "x"]]
    assert pirls.glm("data['y'] ~ .", data).names == ["Intercept", "x"]
    for formula in "np.log1p(data.y) ~ x + y", "y ~ I(data['y'] > 2)":
        with pytest.raises(pirls.FormulaError, match="its own predictor"):
            pirls.glm(formula, data)


def test_an_offset_that_is_subtracted_is_shown_its_spelling(data):
    with pytest.raises(pirls.FormulaError, match=r"\+ offset\(-\(x \+ m\)\)"):
        pirls.glm("y ~ k - offset(x + m)", data)
