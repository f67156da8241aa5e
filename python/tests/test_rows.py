"""A row's design comes from that row and what was learned, and terms never swallow arithmetic."""

import pickle
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import assert_same_fit

import pirls


def centred(values):
    return values - values.mean()


def capped(values):
    return values.clip(upper=values.quantile(0.995))


def imputed(values):
    return values.fillna(values.median())


def from_first(values):
    return values - values.min()


CONTEXT = {each.__name__: each for each in (centred, capped, imputed, from_first)}
CONTEXT |= {"pd": pd, "stats": stats, "np": np}


@pytest.fixture
def frame(frame):
    frame["gappy"] = frame.x.mask(np.arange(len(frame)) == 211)
    return frame


def assert_fit_of_the_column(code, frame):
    fit = pirls.glm(f"y ~ I({code})", frame, "poisson", context=CONTEXT)
    column = eval(code, {**CONTEXT, "lag": pd.Series.shift, **frame})
    assert_same_fit(fit, pirls.glm("y ~ v", frame.assign(v=column), "poisson"))
    return fit


@pytest.mark.parametrize(
    "code",
    [
        "x - x.mean()",
        "(z - np.mean(z)) / np.std(z)",
        "gappy.fillna(gappy.mean())",
        "x / x.max()",
        "x / len(x)",
        "x * np.ones(len(x))",
        "x - x.iloc[0]",
        "x > x.median()",
        "x - x[flag].mean()",
        "x - x.dropna().rank().mean()",
        "(x - min(x)) / (x.max() - x.min())",
        "x.clip(*x.quantile([0.1, 0.9]))",
        "np.where(x > x.quantile(0.7), x, x.mean())",
        "x - b.map(x.groupby(b).mean())",
        "b.map(b.value_counts())",
        "pd.qcut(x, 4)",
        "pd.qcut(x, 3, labels=False)",
        "pd.cut(x, 3)",
        "pd.cut(x, x.quantile([0, 0.4, 1]), include_lowest=True)",
    ],
)
def test_what_a_term_takes_from_all_the_rows_is_kept(frame, code):
    fit = assert_fit_of_the_column(code, frame)
    for model in fit, pickle.loads(pickle.dumps(fit)):
        for rows in [211], [3, 211, 5], np.argsort(frame.x.to_numpy())[-4:], np.arange(400)[::-1]:
            assert_allclose(model.predict(frame.iloc[rows]), fit.predict()[rows])


def test_paths_many_fits_and_offsets_keep_it_too(frame):
    options = {"family": "poisson", "offset": "log(z / z.mean())"}
    for fitter in pirls.glm, pirls.glm_path, pirls.glm_many:
        fit = fitter("y ~ I(x - x.mean()) + offset(k / k.max())", frame, **options)
        assert_allclose(fit.predict(frame[:2]), fit.predict(frame)[..., :2])
        with pytest.raises(pirls.FormulaError, match="depends on other rows"):
            fit.predict(frame[:2], offset="center(z)")


ACROSS = [
    "x.rank()",
    "x.cumsum()",
    "np.cumsum(x)",
    "lag(x)",
    "gappy.ffill()",
    "x.groupby(b).transform('mean')",
    "x.rolling(3).mean()",
    "np.arange(len(x))",
    "x.values[::-1]",
    "pd.factorize(b)[0]",
    "b.astype('category').cat.codes",
    "stats.zscore(x)",
    "centred(x)",
    "capped(x)",
    "imputed(gappy)",
    "x.pipe(lambda v: v / v.max())",
    "[v / z.max() for v in x]",
]


@pytest.mark.parametrize("code", ACROSS)
def test_any_other_use_of_other_rows_is_fitted_and_predicts_no_new_ones(frame, code):
    fit = assert_fit_of_the_column(code, frame)
    for model in fit, pickle.loads(pickle.dumps(fit)):
        for new in frame[:1], frame:
            with pytest.raises(pirls.FormulaError, match=r"depends on other rows.*Fix: "):
                model.predict(new)


@pytest.mark.parametrize("code", [*ACROSS, "gappy.fillna(gappy.mean())", "pd.cut(x, 3)"])
def test_batches_refuse_it(frame, tmp_path, code):
    frame.to_parquet(tmp_path / "data")
    for formula, options in (f"y ~ I({code})", {}), ("y ~ z", {"offset": code}):
        with pytest.raises(pirls.FormulaError, match="depends on other rows"):
            pirls.glm(formula, tmp_path / "data", batch_rows=100, context=CONTEXT, **options)


def test_a_function_that_only_other_rows_show_up(frame, tmp_path):
    fit = pirls.glm("y ~ imputed(x)", frame)
    assert_allclose(fit.predict(frame[:5]), fit.predict()[:5])
    with pytest.raises(pirls.FormulaError, match="depends on other rows"):
        fit.predict({"x": [1, np.nan, 2]})
    frame.assign(year=np.arange(400) // 100).to_parquet(tmp_path / "data")
    with pytest.raises(pirls.FormulaError, match="depends on other rows"):
        pirls.glm("y ~ from_first(year)", tmp_path / "data", batch_rows=100)


@pytest.mark.parametrize(
    "term",
    [
        "own",
        "log(own)",
        "I(x * listed)",
        "I(x * paired)",
        "I(holder.own)",
        "center(mapping['own'])",
        "I(longer[:400])",
        "I(x + fetch())",
        "times_own(x)",
        "I(x * np.linspace(0, 1, 400))",
    ],
)
def test_the_callers_values_by_row_never_serve_new_rows(frame, tmp_path, term):
    own = frame.z.to_numpy()
    context = {
        "own": own,
        "listed": own.tolist(),
        "paired": tuple(own),
        "holder": SimpleNamespace(own=own),
        "mapping": {"own": own, "note": "text"},
        "longer": np.tile(own, 2),
        "fetch": lambda: own,
        "times_own": lambda values: values * own,
    }
    fit = pirls.glm(f"y ~ {term}", frame, context=context)
    assert fit.rank == 2
    with pytest.raises(pirls.FormulaError, match="Fix: "):
        fit.predict(frame[::-1])
    pd.concat([frame, frame]).to_parquet(tmp_path / "data")
    with pytest.raises(pirls.FormulaError, match="Fix: "):
        pirls.glm(f"y ~ {term}", tmp_path / "data", batch_rows=400, context=context)


def test_a_table_to_look_up_in_is_not_taken_for_rows(frame):
    frame["id"] = np.arange(400)[::-1]
    by_id = pd.Series(frame.z.to_numpy(), frame.id).sort_index()
    fit = pirls.glm("y ~ id.map(by_id)", frame, context={"by_id": by_id})
    by_id[:] = 0
    assert_allclose(fit.predict(frame[:3]), pirls.glm("y ~ z", frame).predict()[:3])


REORDERING = [
    "x.groupby(b).rolling(2, min_periods=1).mean().droplevel(0)",
    "x.sort_values().cumsum()",
    "(x.sort_values() > 0).cumsum() * z",
    "np.log(z.sort_values())",
    "x[::-1]",
]


@pytest.mark.parametrize("code", REORDERING)
def test_rows_that_a_term_reorders_go_by_their_labels_or_are_refused(frame, code):
    for labelled in frame, frame.reset_index(drop=True), frame.reset_index().sample(frac=1):
        assert_fit_of_the_column(code, labelled)
    with pytest.raises(pirls.FormulaError, match=r"labels.*Fix: "):
        pirls.glm(f"y ~ I({code})", frame.set_axis([0] * 400))


def test_repeated_labels_serve_a_term_that_keeps_the_order(frame):
    formula = "y ~ I(x - x.groupby(b).transform('mean')) + lag(z) + centred(k) + I(x * z)"
    assert_same_fit(pirls.glm(formula, frame.set_axis([0] * 400)), pirls.glm(formula, frame))


@pytest.mark.parametrize("term", ["log(other)", "I(x + held['other'])", "x.fillna(other[:9])"])
def test_the_callers_series_must_have_the_rows_labels(frame, term):
    other = frame.z.sort_values()
    with pytest.raises(pirls.ArgumentError, match="another order"):
        pirls.glm(f"y ~ {term}", frame, context={"other": other, "held": {"other": other, "n": 1}})


@pytest.mark.parametrize(
    ("formula", "spelling"),
    [
        ("k + (y - k) ~ x", "k + I(y - k) ~"),
        ("y - k ~ x", "I(y - k) ~"),
        ("y + z - k ~ x", "I(y + z - k) ~"),
        ("y / k ~ x", "I(y / k) ~"),
        ("y * 100 ~ x", "I(y * 100) ~"),
        ("y + 1 ~ x", "I(y + 1) ~"),
        ("y + y ~ x", "I(y + y) ~"),
        ("-y ~ x", "I(-y) ~"),
        ("y^2 ~ x", "I(y ** 2) ~"),
        ("log(y) - log(z) ~ x", "I(log(y) - log(z)) ~"),
        ("y ~ x + x**2", "I(x ** 2)"),
        ("y ~ log(z)^2", "I(log(z) ** 2)"),
        ("y ~ (x + 1)**2", "I((x + 1) ** 2)"),
        ("y ~ z**0.5", "I(z ** 0.5)"),
        ("y ~ 2**x", "I(2 ** x)"),
        ("y ~ x:x", "I(x * x)"),
        ("y ~ x*z*x", "I(x * z * x)"),
        ("y ~ x * (z + x)", "I(x * (z + x))"),
        ("y ~ z + x:(-1)", "I(x * (-1))"),
        ("y ~ 2*x", "I(2 * x)"),
        ("y ~ x/100", "I(x / 100)"),
        ("y ~ 1/z", "I(1 / z)"),
        ("y ~ x/z", "I(x / z)"),
        ("y ~ x - z", "I(x - z)"),
        ("y ~ x - 5", "I(x - 5)"),
        ("y ~ -x", "I(-x)"),
        ("y ~ k + (z - x)", "I(z - x)"),
        ("y ~ b:(x - 1)", "I(x - 1)"),
        ("y ~ x - offset(z)", "+ offset(-(z))"),
        ("y ~ x + 2", "I()"),
    ],
)
def test_arithmetic_among_terms_is_refused_with_its_spelling(frame, formula, spelling):
    with pytest.raises(pirls.FormulaError, match=f"Fix: .*{re.escape(spelling)}"):
        pirls.glm(formula, frame, "binomial" if formula.startswith("k") else "gaussian")


@pytest.mark.parametrize(
    ("terms", "same"),
    [
        ("(x + z + c)**2 - x:z", "x + z + c + x:c + z:c"),
        ("x * z - z", "x + x:z"),
        ("x - 1", "0 + x"),
        ("-1 + x - 1", "0 + x"),
        ("(0 + x):c", "x:c"),
        ("(1 + x):c", "c + x:c"),
        ("c / x", "c + c:x"),
        ("flag / x", "flag + flag:x"),
        ("c * (x + c)", "c + x + c:x"),
        (". - y - c - flag", "x + z"),
        ("(. - c - flag)**2", "x * z"),
    ],
)
def test_the_algebra_of_terms_stands(frame, terms, same):
    frame = frame[["y", "x", "z", "c", "flag"]]
    assert pirls.glm(f"y ~ {terms}", frame).names == pirls.glm(f"y ~ {same}", frame).names


@pytest.mark.parametrize(
    "response", ["scale(z)", "Q('z')", "z.abs()", "np.log(`z`)", "{z - z.mean()}", "center(log(z))"]
)
def test_the_response_is_never_its_own_predictor(frame, response):
    frame = frame[["z", "x"]]
    assert pirls.glm(f"{response} ~ .", frame).names == ["Intercept", "x"]
    for terms in "x + z", "log(z)", "x:z", "I(z > 2)":
        with pytest.raises(pirls.FormulaError, match="its own predictor"):
            pirls.glm(f"{response} ~ {terms}", frame)


def test_a_baseline_or_a_lag_of_the_response_may_be_a_predictor(frame):
    assert pirls.glm("I(y - k) ~ k", frame).rank == 2
    assert pirls.glm("y ~ lag(y) + y.shift(2)", frame).dropped == 2
    genes = frame[["y", "k"]]
    many = pirls.glm_many("genes ~ .", frame[["y", "k", "x"]], context={"genes": genes})
    assert many.names == ["Intercept", "x"]


def test_the_constant_is_known_by_being_constant(frame, tmp_path):
    with pytest.raises(pirls.FormulaError, match="name of the model's constant"):
        pirls.glm("y ~ Intercept", frame.assign(Intercept=frame.x))
    frame.assign(one=1).to_parquet(tmp_path / "data")
    expected = pirls.glm("y ~ s(x)", frame, "poisson")
    for data in frame.assign(one=1), tmp_path / "data":
        fit = pirls.glm("y ~ 0 + s(x) + one", data, "poisson", batch_rows=150)
        assert_allclose(fit.term("s(x)"), expected.term("s(x)"), atol=1e-6)
        assert fit.coef[-1] == pytest.approx(expected.coef[0])
