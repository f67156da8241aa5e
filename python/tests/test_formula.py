"""`pirls.glm` builds formulaic's design, from data as people hold it."""

import datetime
import decimal
import tracemalloc

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_same_fit

import pirls

KNOTS = [-0.5, 0.5]

TERMS = [
    "1",
    "x + z + k + flag",
    "0 + a + b",
    "a * b * c",
    "a:b",
    "0 + a:b",
    "a / x + b:z:x",
    "x:a + flag:b",
    "(x + a + c) ** 2",
    "2.5:x + 3:a",
    ".",
    "C(k) + C(flag)",
    "C(a, contr.treatment('mid')) * C(b, contr.SAS)",
    "C(b, levels=['w', 's', 'n', 'e'])",
    "C(a, contr.sum) * C(b, contr.helmert)",
    "b * C(k, contr.poly) + C(a, contr.diff):x",
    "C(k * 10 + x.abs().round().clip(0, 2), contr.sum)",
    "0 + C(a, contr.sum)",
    "C(a, {'up': [-1, 0, 1], 'bend': [1, -2, 1]})",
    "log(z) + I(x ** 2) + {x * z} + np.sqrt(z) + I(x > 0) + Q('k')",
    "center(x) + scale(z) + standardize(k)",
    "c * poly(x, 3)",
    "bs(x, knots=KNOTS) + cr(z, df=3, constraints='center')",
    "bs(x, df=5, include_intercept=True)",
]


def assert_matches_formulaic(terms, frame):
    fit = pirls.glm(f"y ~ {terms}", frame, "poisson")
    y, X = formulaic.model_matrix(f"y ~ {terms}", frame)
    assert_same_fit(fit, pirls.fit(X[fit.names].to_numpy(float), y, "poisson"))
    assert_allclose(fit.predict(frame.iloc[5:8]), fit.predict()[5:8])
    return fit.names, list(X.columns)


@pytest.mark.parametrize("terms", TERMS)
def test_the_design_is_formulaics(frame, terms):
    ours, theirs = assert_matches_formulaic(terms, frame)
    assert ours == theirs


@pytest.mark.parametrize("terms", ["poly(x, 2) * b", "C(a, contr.sum) * b"])
def test_levels_vary_fastest_in_an_interaction(frame, terms):
    ours, theirs = assert_matches_formulaic(terms, frame)
    assert sorted(ours) == sorted(theirs)
    assert [name[-6:] for name in ours[-3:]] == ["b[T.n]", "b[T.s]", "b[T.w]"]


def test_hashed_levels_are_known_in_advance(frame):
    fit = pirls.glm("y ~ 0 + hashed(b, levels=3)", frame)
    assert fit.names == list(formulaic.model_matrix("0 + hashed(b, levels=3)", frame).columns)
    assert np.isfinite(pirls.glm("y ~ 0 + hashed(b, levels=2)", frame).predict({"b": "new"})).all()


def test_factors_are_never_expanded():
    rng = np.random.default_rng(0)
    rows = 50_000
    data = {name: pd.Categorical(rng.integers(0, 12, rows)) for name in "ab"}
    data = pd.DataFrame(data | {name: rng.normal(size=rows) for name in "xy"})
    tracemalloc.start()
    fit = pirls.glm("y ~ a * b + x:a", data, backend="cpu")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert fit.rank == 156
    assert peak < 30 * rows


def with_gaps(frame):
    gaps = frame.astype({"k": object, "flag": object, "y": float})
    for row, column in enumerate(["x", "k", "flag", "a", "b", "y"]):
        gaps.loc[f"r{2 * row}", column] = None
    return gaps


def arrow(frame):
    return pytest.importorskip("pyarrow").Table.from_pandas(frame, preserve_index=False)


def polars(frame, strings="String"):
    pl = pytest.importorskip("polars")
    types = {"a": pl.Enum(["low", "mid", "high"]), "b": getattr(pl, strings)}
    return pl.from_arrow(arrow(frame)).cast({"a": pl.String}).cast(types)


def decimals(frame):
    return frame.assign(k=frame.k.map(decimal.Decimal, na_action="ignore"))


HOLDINGS = {
    "plain": lambda frame: frame,
    "objects": lambda frame: frame.astype(dict.fromkeys(["x", "k", "flag", "b", "y"], object)),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow dtypes": lambda frame: arrow(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "decimals": decimals,
    "arrow decimals": lambda frame: arrow(decimals(frame)).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow table": arrow,
    "polars": polars,
    "polars categorical": lambda frame: polars(frame, "Categorical"),
    "dict": lambda frame: dict(frame.items()),
    "repeated labels": lambda frame: frame.set_axis([0] * len(frame)),
}


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("holding", HOLDINGS)
def test_every_way_of_holding_data_gives_one_fit(frame, holding, gaps):
    formula = "y ~ x + log(k) + flag + a + b + I(x > 1) + k:c"
    data = HOLDINGS[holding](with_gaps(frame) if gaps else frame)
    complete = frame.drop(frame.index[:12:2]) if gaps else frame
    fit, expected = pirls.glm(formula, data, "poisson"), pirls.glm(formula, complete, "poisson")
    assert (fit.names, fit.dropped) == (expected.names, 6 * gaps)
    assert_same_fit(fit, expected)
    predicted = expected.predict(frame)
    predicted[: 10 * gaps : 2] = np.nan
    assert_allclose(fit.predict(data), predicted)


@pytest.mark.parametrize("term", ["I(x > 0)", "scale(x)", "poly(x, 2)", "bs(x, df=4)", "C(x > 0)"])
def test_a_missing_value_stays_missing_through_a_transform(frame, term):
    frame.loc["r3", "x"] = np.nan
    fit = pirls.glm(f"y ~ {term}", frame)
    assert_same_fit(fit, pirls.glm(f"y ~ {term}", frame.drop("r3")))
    assert "r3" not in fit.row_labels
    assert "1 row dropped" in str(fit.summary())


@pytest.mark.parametrize("holding", HOLDINGS)
@pytest.mark.parametrize("response", ["I(a == 'low')", "I(b != 'n')"])
def test_a_missing_label_stays_missing_in_a_comparison(frame, holding, response):
    assert pirls.glm(f"{response} ~ z", HOLDINGS[holding](with_gaps(frame))).dropped == 1


def test_a_dot_covers_columns_named_by_numbers(frame):
    data = frame[["y", "x", "c"]].rename(columns={"x": 0, "c": 1})
    fit = pirls.glm("y ~ .", data)
    assert fit.names == ["Intercept", "0", "1[T.q]"]
    assert pirls.glm("y ~ `0` + `1`", data).names == fit.names
    assert pirls.glm("y ~ C(`1`)", data.rename(columns=str)).rank == 2
    assert_allclose(fit.predict(data), fit.predict())


def test_a_formula_may_fill_missing_values(frame):
    frame.loc["r3", "x"] = np.nan
    assert pirls.glm("y ~ {x.fillna(0)} + {x.isna()}", frame).dropped == 0


def test_narrow_integers_do_not_overflow(frame):
    frame["k"] *= 30
    formula = "y ~ I(k * k) + k:z"
    assert_same_fit(pirls.glm(formula, frame.astype({"k": "int8"})), pirls.glm(formula, frame))


def test_unused_levels_get_no_column(frame):
    frame["a"] = frame.a.cat.set_categories(["never", "low", "mid", "high"])
    frame.loc[frame.a == "mid", "x"] = np.nan
    assert pirls.glm("y ~ x + a", frame).names == ["Intercept", "x", "a[T.high]"]
    assert pirls.glm("y ~ a", frame[frame.a == "low"]).names == ["Intercept"]


def test_odd_column_names(frame):
    names = {"y": "número de días", "x": "a b", "z": "a_b", "a": "région", "k": "x.1/µg"}
    data = frame.rename(columns=names)
    fit = pirls.glm("`número de días` ~ région + `x.1/µg` + I(scale(`a b`) * a_b)", data)
    assert_same_fit(fit, pirls.glm("y ~ a + k + I(scale(x) * z)", frame))
    assert_allclose(fit.predict(data[:3]), fit.predict()[:3])


def test_column_names_and_values_are_never_run(frame):
    code = "1 / 0"
    data = pd.DataFrame({"y": frame.y, code: frame.z, "g": frame.c.replace("q", "{1 / 0}")})
    fit = pirls.glm("y ~ .", data, weights=code, offset=code)
    assert fit.names == ["Intercept", code, "g[T.{1 / 0}]"]
    assert_allclose(fit.predict(data), fit.predict())


def test_dates_of_any_type_are_levels_when_asked_and_never_numbers(frame):
    frame["day"] = [datetime.date(2020, 1, k) for k in frame.k]
    frame["time"] = pd.to_datetime(frame.day)
    expected = pirls.glm("y ~ C(k)", frame)
    for name in "day", "time":
        assert_same_fit(pirls.glm(f"y ~ C({name})", frame), expected)
        with pytest.raises(pirls.DataError, match=rf"column '{name}'.*C\(\)"):
            pirls.glm(f"y ~ {name}", frame)


def test_the_formula_sees_the_callers_names(frame):
    power, extra = 2, frame.z.to_numpy()
    fit = pirls.glm("y ~ I(x ** power) + extra", frame)
    given = pirls.glm("y ~ I(x ** p) + z", frame, context={"p": power})
    assert_same_fit(fit, given)
    new = {"x": frame.x[:3], "extra": extra[:3], "power": 5}
    assert_allclose(fit.predict(new), given.predict()[:3])


def test_only_a_function_hides_a_transform(frame):
    data = frame.rename(columns={"k": "C", "x": "scale"})
    fit = pirls.glm("y ~ C(C) + scale(scale) + log(z)", data, context={"log": "a file"})
    assert_same_fit(fit, pirls.glm("y ~ C(k) + scale(x) + exp(z)", frame, context={"exp": np.log}))
    assert_allclose(fit.predict(data[:3]), fit.predict()[:3])


def test_every_way_of_giving_an_offset(frame):
    frame["shift"] = np.log(frame.z)
    expected = pirls.glm("y ~ x", frame, "poisson", offset=frame["shift"], weights=frame.k)
    new = frame[:4]
    predicted = expected.predict(new, offset=new["shift"])
    assert_allclose(predicted, expected.predict(new, offset=0) * new.z)
    assert_allclose(predicted, expected.predict(new, offset="log(z)"))
    ways = [("x", "shift"), ("x", "log(z)"), ("x + offset(log(z))", None)]
    for terms, offset in [*ways, ("x + offset(shift / 2)", "shift / 2")]:
        fit = pirls.glm(f"y ~ {terms}", frame, "poisson", offset=offset, weights="k")
        assert_same_fit(fit, expected)
        assert_allclose(fit.predict(new[["x", "z", "shift"]]), predicted)


def test_missing_weights_and_offsets_drop_their_rows(frame):
    weights, offset = frame.z.mask(frame.index == "r1"), frame.x.mask(frame.index == "r2")
    fit = pirls.glm("y ~ a", frame, weights=weights, offset=offset.to_numpy())
    assert_same_fit(fit, pirls.glm("y ~ a", frame.drop(["r1", "r2"]), weights="z", offset="x"))


def test_binomial_responses(frame):
    fit = pirls.glm("c ~ x", frame, "binomial")
    assert_same_fit(fit, pirls.glm("I(c == 'q') ~ x", frame, "binomial"))
    assert "Event: c = 'q'" in str(fit.summary())
    assert_same_fit(
        pirls.glm("y + k ~ x", frame, "binomial", weights="z"),
        pirls.glm("I(y / (y + k)) ~ x", frame, "binomial", weights="z * (y + k)"),
    )


def test_prediction_follows_levels_and_not_codes(frame):
    fit = pirls.glm("y ~ a * x + C(k)", frame)
    new = frame[:6].assign(k=frame.k[:6] * 1.0)
    new["a"] = new.a.cat.set_categories(["other", "high", "mid", "low"])
    assert_allclose(fit.predict(new), fit.predict()[:6])
    assert_array_equal(fit.predict({"a": None, "x": 1, "k": 1}, se=True), [[np.nan]] * 2)
    assert fit.predict(frame[:0]).shape == (0,)


def test_prediction_names_what_it_cannot_use(frame):
    fit = pirls.glm("y ~ x + b + log(z)", frame)
    new = frame[:5].copy()
    new.loc["r0", "x"], new.loc["r3", "b"] = np.nan, "north-west"
    with pytest.raises(pirls.DataError, match=r"^row 'r3', column 'b': the level 'north-west'"):
        fit.predict(new)
    with pytest.raises(pirls.FormulaError, match="no column 'z'"):
        fit.predict(frame.drop(columns="z"))
    with pytest.raises(pirls.DataError, match=r"column 'x'.*numbers"):
        fit.predict(frame.assign(x="1.5"))
    with pytest.raises(pirls.ArgumentError, match="data frame"):
        fit.predict(np.ones((2, 6)))


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("y ~ x +", "does not parse"),
        ("y ~ log(x", "does not parse"),
        ("x + z", "y ~ a"),
        ("y | a ~ x", "y ~ a"),
        ("y ~ 0", "columns"),
        ("y ~ nowhere", "no column 'nowhere'"),
        ("y ~ log(nowhere)", "nowhere"),
        ("y ~ log(b)", r"`log\(b\)`"),
        ("y ~ {x[1:]}", "400 rows"),
        ("y + k ~ x", "2 responses"),
        ("y:k ~ x", "interaction"),
        ("b ~ x", "'e', 'n', 's', 'w'"),
        ("y ~ x:offset(z)", "offset"),
        ("y ~ offset(a)", "offset"),
        ("y ~ C(b, levels=['n', 'e', 's'])", "level 'w'"),
        ("y ~ C(b, contr.treatment('x'))", "contrasts"),
        ("y ~ C(b, [[1], [2]])", "contrasts"),
        ("y ~ C(x):C(z):C(x + z)", "limit"),
        ("y ~ I(x * np.nan)", "every row"),
    ],
)
def test_a_wrong_formula_names_its_cause_and_a_fix(frame, formula, cause):
    with pytest.raises(pirls.Error, match=f"{cause}.*Fix: |Fix: .*{cause}"):
        pirls.glm(formula, frame)


def test_a_repeated_column_name_is_refused(frame):
    with pytest.raises(pirls.ArgumentError, match="column 'x': several"):
        pirls.glm("y ~ x", frame.rename(columns={"z": "x"}))


def test_a_column_named_like_a_keyword(frame):
    renamed = frame.rename(columns={"b": "class", "z": "yield"})
    fit = pirls.glm("y ~ C(`class`) + log(`yield`)", renamed)
    assert fit.names[-1] == "log(`yield`)"
    assert_allclose(fit.predict(renamed), pirls.glm("y ~ b + log(z)", frame).predict())
    for dropped in ("class", "`class`"):
        few = pirls.glm(f"y ~ . - {dropped}", renamed[["y", "class", "yield"]])
        assert few.names == ["Intercept", "yield"]


def test_exp10_is_ten_to_the_power(frame):
    assert_allclose(pirls.glm("y ~ exp10(x)", frame).coef, pirls.glm("y ~ I(10**x)", frame).coef)


def test_a_series_in_another_order_is_refused(frame):
    shuffled = frame.z[::-1]
    for call in (
        lambda: pirls.glm("y ~ x", frame, weights=shuffled),
        lambda: pirls.fit(frame[["x"]], shuffled),
        lambda: pirls.glm("y ~ x", frame).cov("cluster", groups=shuffled),
    ):
        with pytest.raises(pirls.ArgumentError, match="another order"):
            call()


@pytest.mark.parametrize("form", ["polars", "arrow", "parquet", "dict of polars", "dict of arrow"])
def test_whole_numbers_and_booleans_with_gaps_name_their_levels_alike(frame, form, tmp_path):
    pl = pytest.importorskip("polars")
    import pyarrow as pa

    frame = frame[["y", "k", "flag"]].astype({"k": "Int64", "flag": "boolean"})
    frame.loc["r300", "k"] = frame.loc["r301", "flag"] = None
    table = pa.Table.from_pandas(frame, preserve_index=False)
    frame.to_parquet(tmp_path / "data.parquet")
    data = {
        "polars": pl.from_arrow(table),
        "arrow": table,
        "parquet": tmp_path / "data.parquet",
        "dict of polars": pl.from_arrow(table).to_dict(),
        "dict of arrow": {name: table[name] for name in frame},
    }[form]
    for formula in "y ~ C(k) + C(flag)", "y ~ k * flag + I(k ** 2)":
        expected, fit = pirls.glm(formula, frame), pirls.glm(formula, data, batch_rows=150)
        assert fit.names == expected.names
        assert_same_fit(fit, expected)


def test_a_series_from_outside_the_data_must_be_in_its_order(frame):
    with pytest.raises(pirls.ArgumentError, match="another order"):
        pirls.glm("y ~ other", frame, context={"other": frame.x.sort_values()})


def test_numbers_with_a_word_among_them_do_not_pass_for_a_factor(frame):
    frame["x"] = frame.x.astype(object).where(frame.index != "r3", "n/a")
    with pytest.raises(pirls.DataError, match="mixes numbers with strings such as 'n/a'"):
        pirls.glm("y ~ x", frame)


@pytest.mark.parametrize(
    ("term", "fix"),
    [("I(k^2)", r"write \*\*"), ("I(k^2 + 1)", r"write \*\*"), ("factor(k)", r"C\(x\)")],
)
def test_habits_from_r_get_their_translation(frame, term, fix):
    with pytest.raises(pirls.FormulaError, match=fix):
        pirls.glm(f"y ~ {term}", frame)


def test_an_empty_name_and_an_exclusive_or_stay_what_they_are(frame):
    assert pirls.glm("y ~ .", {"y": frame.y, "": frame.x}).names == ["Intercept", ""]
    assert pirls.glm("y ~ I(flag ^ (k > 2))", frame).rank == 2
