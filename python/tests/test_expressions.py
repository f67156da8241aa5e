"""An expression means what it means on paper, whatever the types and the gaps of its columns."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import pirls

ROWS = 120
BIG = 2**53


@pytest.fixture
def data():
    rng = np.random.default_rng(5)
    columns = {
        "y": rng.normal(size=ROWS),
        "x": rng.normal(size=ROWS),
        "z": rng.uniform(1, 5, ROWS),
        "k": rng.integers(1, 100, ROWS).astype(np.int8),
        "u": rng.integers(0, 200, ROWS).astype(np.uint8),
        "income": rng.integers(10**6, 10**7, ROWS),
        "a": rng.random(ROWS) < 0.5,
        "b": rng.random(ROWS) < 0.5,
        "dose": rng.choice([0.1, 0.2, 0.3, 0.7], ROWS),
        "id": BIG + rng.integers(0, 4, ROWS),
        "g": rng.choice(["low", "mid", "top"], ROWS),
        "t": pd.Timestamp("2020-12-01") + pd.to_timedelta(rng.integers(0, 90, ROWS), "D"),
    }
    columns["grade"] = pd.Categorical(columns["g"], ["top", "mid", "low"], ordered=True)
    return pd.DataFrame(columns)


def arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


def from_polars(frame):
    pl = pytest.importorskip("polars")
    table = pl.from_arrow(arrow(frame))
    return table.cast({"grade": pl.String}).cast({"grade": pl.Enum(["top", "mid", "low"])})


HOLDINGS = {
    "nullable": lambda frame: frame,
    "objects": lambda frame: frame.astype(dict.fromkeys(["x", "k", "a", "id", "g"], object)),
    "arrow dtypes": lambda frame: arrow(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": arrow,
    "polars": from_polars,
}


def with_gaps(frame):
    """Each column lacks rows of its own."""
    frame = frame.astype({"k": "Int8", "u": "UInt8", "id": "Int64", "a": "boolean"})
    for place, name in enumerate(["x", "k", "u", "a", "id", "g", "t", "grade"]):
        frame[name] = frame[name].mask(frame.index % 20 == place)
    return frame


def doubles(values):
    return pd.Series(values).to_numpy(float, na_value=np.nan)


def assert_term(term, data, expected, **context):
    """The fit and its predictions are those of a plain column of the expected values."""
    names = {"pd": pd, "datetime": datetime, **context}
    fit = pirls.glm(f"y ~ {term}", data, context=names)
    plain = pirls.glm("y ~ v", {"y": np.asarray(data["y"]), "v": doubles(expected)})
    assert (fit.dropped, plain.rank) == (plain.dropped, 2)
    assert_allclose(fit.coef, plain.coef, 1e-9)
    predicted = plain.predict({"v": doubles(expected)})
    assert_allclose(fit.predict(data), predicted, 1e-9)
    assert_allclose([fit.predict(data[k : k + 1])[0] for k in range(9)], predicted[:9], 1e-9)


def cube(values):
    return values**3


def total(first, second):
    return first + second


def last_digit(values):
    return values.astype(str).str[-1].astype(int)


def hinge(values):
    return np.where(values > 0, values, 0)


def filled(values):
    return values.fillna(9)


CONTEXT = {each.__name__: each for each in (cube, total, last_digit, hinge, filled)}
CONTEXT |= {
    "small": np.int8(100),
    "special": special,
    "stats": stats,
    "table": np.arange(100.0) ** 2,
}

# A term, and the same in doubles.
ARITHMETIC = {
    "I(income ** 3)": "income ** 3",
    "I(income * income * income / 1e18)": "income ** 3 / 1e18",
    "poly(income, 3, raw=True)[:, 2]": "income ** 3",
    "I(k * k)": "k * k",
    "I(k ** -1)": "1 / k",
    "I(2 ** k)": "2 ** k",
    "I(-u + (u - 150) * 2)": "u - 300",
    "I(-k // 7 + u % -3)": "-k // 7 + u % -3",
    "np.square(u)": "u * u",
    "np.exp(a)": "np.exp(a)",
    "np.sqrt(k)": "k ** 0.5",
    "k.pow(12)": "k ** 12",
    "I(a + b)": "a + b",
    "I(a - b)": "a - b",
    "I(-a)": "-a",
    "np.add(a, b)": "a + b",
    "a.add(b)": "a + b",
    "np.sum([a, b], axis=0)": "a + b",
    "I((x > 0) + (z > 3))": "1.0 * (x > 0) + (z > 3)",
    "I(~a)": "1 - a",
    "I(not a)": "1 - a",
    "I(a & b)": "a * b",
    "I(a and not b or x > 1)": "np.maximum(a * (1 - b), x > 1)",
    "I(a ^ b)": "a != b",
    "I(0 < x < z - 2)": "(0 < x) & (x < z - 2)",
    "I(x if a else k)": "a * x + (1 - a) * k",
    "I(k in [3, 5] or k not in range(60))": "k.isin([3, 5]) | (k >= 60)",
    "I(k * (small * small))": "k * 1e4",
    "I(table[k])": "k * k",
    "cube(income)": "income ** 3",
    "total(a, b)": "a + b",
    "last_digit(k)": "k % 10",
    "k.map(lambda v: v ** 20)": "k ** 20",
    "I([v ** 3 for v in income])": "income ** 3",
}


@pytest.mark.parametrize("term", ARITHMETIC)
def test_arithmetic_is_that_of_doubles(data, term):
    plain = {name: data[name].astype(float) for name in ["x", "z", "k", "u", "income", "a", "b"]}
    assert_term(term, data, eval(ARITHMETIC[term], {"np": np}, plain), **CONTEXT)


def test_the_callers_arrays_and_decimals_are_doubles_too(data):
    k, a = data.k.to_numpy(), data.a.tolist()
    fit = pirls.glm("y ~ I(own * own + flags + flags)", data, context={"own": k, "flags": a})
    assert_allclose(fit.coef, pirls.glm("y ~ I(1.0 * k * k + 2.0 * a)", data).coef)
    data["money"] = [decimal.Decimal(int(each)) / 4 for each in k]
    for held in data, arrow(data), from_polars(data):
        assert_term("I(money ** 0.5 * 1.5)", held, (k / 4) ** 0.5 * 1.5)


@pytest.mark.parametrize("narrow", ["float32", "float16", "Float32"])
@pytest.mark.parametrize(
    "code",
    [
        "dose == 0.1",
        "dose > 0.3",
        "0.1 < dose <= 0.3",
        "abs(dose) >= 0.7",
        "dose.isin([0.1, 0.7])",
        "dose.between(0.2, 0.3)",
        "dose.map({0.1: 1, 0.2: 5, 0.3: 2, 0.7: 0})",
        "np.digitize(dose, [0.1, 0.3, 0.7])",
        "pd.cut(dose, [0, 0.1, 0.3, 1], labels=False)",
    ],
)
def test_a_narrow_float_compares_as_the_number_that_it_stands_for(data, narrow, code):
    expected = eval(code.replace("0.1 < dose <= 0.3", "dose.between(0.15, 0.3)"), globals(), data)
    assert_term(f"I({code})", data.astype({"dose": narrow}), expected)


@pytest.mark.parametrize("holding", HOLDINGS)
def test_large_ids_stay_exact(data, holding):
    gaps = with_gaps(data)
    held, small = HOLDINGS[holding](gaps), gaps.id - BIG
    fit = pirls.glm("y ~ C(id)", held)
    assert fit.names[1:] == [f"C(id)[T.{BIG + k}]" for k in (1, 2, 3)]
    assert_allclose(fit.coef, pirls.glm("y ~ C(id)", gaps.assign(id=small)).coef)
    assert pirls.glm("y ~ C(id + 1)", held).rank == pirls.glm("y ~ C(id.fillna(0))", held).rank - 1
    assert pirls.glm("y ~ C(id.fillna('none'))", held).rank == 5
    assert_term(f"I(id == {BIG + 1})", held, small == 1)
    assert_term(f"id.isin([{BIG + 1}])", held, small == 1)
    assert_term("I(id % 2)", held, small % 2)
    assert_term(f"I(id - {BIG})", held, small)
    with pytest.raises(pirls.DataError, match="large whole numbers"):
        fit.predict({"id": [float(BIG + 1)]})


def test_large_ids_in_a_list_with_gaps_or_without_a_sign(data, tmp_path):
    ids = np.repeat(np.array([1, BIG, BIG + 1, 2**63, 2**63 + 1, 2**64 - 1], np.uint64), 20)
    data.assign(id=ids).to_parquet(tmp_path / "data")
    streamed = pirls.glm("y ~ C(id)", tmp_path / "data", batch_rows=30)
    assert streamed.names == pirls.glm("y ~ C(id)", data.assign(id=ids)).names
    assert streamed.rank == 6
    for ids in [None, *data.id[1:].tolist()], data.id.to_numpy(np.uint64) + np.uint64(2**63):
        assert pirls.glm("y ~ C(id)", {"y": data.y, "id": ids}).rank == 4


def test_whole_numbers_and_flags_name_their_levels_as_such(data):
    names = pirls.glm("y ~ C(k // 50) + C(x > 0) + C(a + b)", with_gaps(data)).names
    assert [name.partition("[T.")[2][:-1] for name in names[1:]] == ["1", "True", "1", "2"]


# A term, the same for complete rows, and the columns whose gaps it keeps.
GAPS = [
    ("I(t > '2021-01-01')", "t > '2021-01-01'", "t"),
    ("I(t >= datetime.date(2021, 1, 1))", "t >= '2021-01-01'", "t"),
    ("I(t.dt.month == 1)", "t.dt.month == 1", "t"),
    (
        "I((t - pd.Timestamp('2020-12-01')).dt.days)",
        "(t - pd.Timestamp('2020-12-01')).dt.days",
        "t",
    ),
    ("I(grade > 'mid')", "g == 'low'", "grade"),
    ("I(g != 'low')", "g != 'low'", "g"),
    ("I(g > 'low')", "g != 'low'", "g"),
    ("I(g + '!' == 'low!')", "g == 'low'", "g"),
    ("g.isin(['low', 'top'])", "g != 'mid'", "g"),
    ("g.str.contains('o')", "g != 'mid'", "g"),
    ("I(g.str[0] == 'l')", "g == 'low'", "g"),
    ("I(g.map(str.upper) == 'LOW')", "g == 'low'", "g"),
    ("I(k.astype(str).str.len())", "1 + (k > 9)", "k"),
    ("I(x ** 0 * z)", "z", "x"),
    ("np.sign(x)", "np.sign(x)", "x"),
    ("np.maximum(x, k - 50)", "np.maximum(x, k - 50.0)", "x k"),
    ("np.where(x > 0, 1, 0)", "x > 0", "x"),
    ("np.where(a, 2, z)", "np.where(a, 2, z)", "a"),
    ("I(np.where(x > 0, 'up', 'down') == 'up')", "x > 0", "x"),
    ("np.select([x > 1, x > 0], [2, 1])", "1.0 * (x > 1) + (x > 0)", "x"),
    ("x.where(x > 0, 0)", "np.maximum(x, 0)", "x"),
    ("I(g.where(x > 0, 'other') == 'other')", "x <= 0", "x"),
    ("x.between(0, 1)", "x.between(0, 1)", "x"),
    ("I(x.astype(int))", "x.astype(int)", "x"),
    ("np.digitize(x, [0, 1])", "np.digitize(x, [0, 1])", "x"),
    ("pd.cut(x, [-9, 0, 9])", "x > 0", "x"),
    ("bs(x, knots=[0], degree=0, lower_bound=-9, upper_bound=9)", "x >= 0", "x"),
    ("I(scale(x, center=0.5) > 0)", "x > 0.5", "x"),
    ("I(special.ndtr(x) > 0.5)", "x > 0", "x"),
    ("I(stats.norm.cdf(x) > 0.5)", "x > 0", "x"),
    ("hinge(x)", "np.maximum(x, 0)", "x"),
    ("x.apply(lambda v: 1 if v > 0 else 0)", "x > 0", "x"),
    ("I(a + b)", "1.0 * a + b", "a"),
    ("I(~a)", "~a", "a"),
]


@pytest.mark.parametrize("holding", HOLDINGS)
@pytest.mark.parametrize(("term", "code", "names"), GAPS, ids=[each[0] for each in GAPS])
def test_missing_stays_missing(data, holding, term, code, names):
    gaps = with_gaps(data)
    lacking = gaps[names.split()].isna().any(axis=1)
    lacking |= gaps.g.isna() & (data.x > 0) & term.startswith("I(g.where")
    expected = np.where(lacking, np.nan, eval(code, globals(), data))
    assert_term(term, HOLDINGS[holding](gaps), expected, **CONTEXT)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_nan_that_a_term_makes_stays_missing(data):
    assert_term("I(np.log(x) > 0)", data, (data.x > 1).where(data.x > 0))


ASKING = {
    "np.isnan(x)": "x.isna()",
    "np.isnan(k)": "k.isna()",
    "np.isfinite(x)": "x.notna()",
    "pd.isna(g)": "g.isna()",
    "t.notna()": "t.notna()",
    "np.nan_to_num(x)": "x.fillna(0)",
    "np.nan_to_num(x, nan=4)": "x.fillna(4)",
    "np.fmax(x, 0)": "np.fmax(x, 0)",
    "x.fillna(z)": "x.fillna(z)",
    "x.replace(np.nan, 4)": "x.fillna(4)",
    "x.add(z, fill_value=0)": "x.fillna(0) + z",
    "a.fillna(True)": "a.fillna(True)",
    "np.where(np.isnan(x), 0, x)": "x.fillna(0)",
    "np.where(b, x, 1)": "x.where(b, 1)",
    "I(x.isna() | (x > 0))": "~(x <= 0)",
    "I(x.notna() and x > 0)": "x > 0",
    "I(g.fillna('low') == 'low')": "g.fillna('low') == 'low'",
    "I(grade.fillna('none') == 'none')": "grade.isna()",
    "g.str.contains('o', na=False)": "g.isin(['low', 'top'])",
    "x.map(lambda v: 4 if pd.isna(v) else v)": "x.fillna(4)",
    "filled(k)": "k.fillna(9)",
    "x.fillna(x.mean())": "x.fillna(x.mean())",
}


@pytest.mark.parametrize("holding", HOLDINGS)
@pytest.mark.parametrize("term", ASKING)
def test_a_term_that_asks_about_gaps_sees_them(data, holding, term):
    gaps = with_gaps(data)
    assert_term(term, HOLDINGS[holding](gaps), eval(ASKING[term], globals(), gaps), **CONTEXT)


@pytest.mark.parametrize(
    ("term", "fix"),
    [
        ("I(x^2)", r"write \*\*"),
        ("I(2^k)", r"write \*\*"),
        ("I(a^2)", r"write \*\*"),
        ("I(k^u)", r"write \*\*"),
        ("I(k > 1 & u > 1)", r"\(x > 0\) & \(z > 0\)"),
        ("I(a == 0 | b == 1)", r"\(x > 0\) & \(z > 0\)"),
        ("I(~k)", "take conditions"),
        ("I(k | u)", "take conditions"),
        ("I(x is None)", "isna"),
        ("I(g == 1)", "text for numbers"),
        ("I(k == '1')", "text for numbers"),
        ("I(g * 2)", "text for numbers"),
    ],
)
def test_an_operator_that_python_would_misread_is_refused(data, term, fix):
    with pytest.raises(pirls.FormulaError, match=fix):
        pirls.glm(f"y ~ {term}", data)


def test_responses_weights_and_offsets_follow_the_same_rules(data):
    plain = data.assign(r=1.0 * data.a + data.b, w=data.k.astype(float) ** 2, o=1 / data.k)
    given = {"weights": "k * k", "offset": "k ** -1"}
    for fitter in pirls.glm, pirls.glm_path, pirls.glm_many:
        expected = fitter("r ~ x", plain, "poisson", weights="w", offset="o")
        assert_allclose(fitter("I(a + b) ~ x", data, "poisson", **given).coef, expected.coef)


def test_new_data_is_held_to_the_training_types(data):
    data["t"] = data.t.dt.tz_localize("UTC")
    terms = "I(~a) + I(k.astype(str) == '7') + I(grade > 'mid') + grade.cat.codes + t.dt.day"
    terms = terms.replace("grade.cat.codes + t.dt.day", "I(grade.cat.codes ** 2) + I(t.dt.day)")
    data.loc[:3, "k"] = 7
    fit = pirls.glm(f"y ~ {terms} + I(x > 0)", data)
    new = data[:20].astype({"a": int, "k": float, "grade": str})
    new["t"] = new.t.dt.tz_convert("America/Lima")
    assert_allclose(fit.predict(new), fit.predict()[:20])
    assert_allclose(fit.predict(new.astype({"grade": "category"})), fit.predict()[:20])
    wrong = {"x": "1.5", "a": 2, "grade": "best", "t": "2021-01-01", "k": "7"}
    for name, value in [*wrong.items(), ("t", pd.Timestamp("2021-01-01"))]:
        with pytest.raises(pirls.DataError, match=f"column '{name}'.*Fix: "):
            fit.predict(new.assign(**{name: value}))
    with pytest.raises(pirls.DataError, match="training data held text"):
        pirls.glm("y ~ I(g == 'low')", data).predict({"g": [1]})


@pytest.mark.parametrize("stray", ["?", "n/a", "-", "1,5", "", "oops", "<0.1"])
@pytest.mark.parametrize("form", ["object", "string", "mixed", "arrow", "polars", "parquet"])
def test_a_stray_entry_among_numbers_is_refused_with_its_row(data, tmp_path, form, stray):
    text = data.z.round(2).astype(object if form == "mixed" else str).astype(object)
    frame = data[["y", "x"]].assign(v=text.mask(data.index == 77, stray))
    held = frame.astype({"v": "string"}) if form == "string" else frame
    if form in ("arrow", "polars"):
        held = (
            arrow(frame)
            if form == "arrow"
            else pytest.importorskip("polars").from_arrow(arrow(frame))
        )
    elif form == "parquet":
        frame.to_parquet(held := tmp_path / "data")
    for call in (
        lambda: pirls.glm("y ~ v", held, batch_rows=30),
        lambda: pirls.glm("v ~ x", held, batch_rows=30),
        lambda: pirls.glm("y ~ log(v)", held, batch_rows=30),
        lambda: pirls.glm("y ~ I(v > 2)", held, batch_rows=30),
        lambda: pirls.glm("y ~ x", held, weights="v", batch_rows=30),
        lambda: pirls.fit(held, "y", batch_rows=30),
    ):
        with pytest.raises(pirls.DataError, match=r"^row 77, column 'v'.*to_numeric"):
            call()


def test_a_stray_entry_after_many_numbers(tmp_path):
    text = [*map(str, range(40_000)), "?"]
    pd.DataFrame({"y": 1.0, "v": text}).to_parquet(tmp_path / "data")
    with pytest.raises(pirls.DataError, match=r"^row 40000, column 'v'"):
        pirls.glm("y ~ v", tmp_path / "data", batch_rows=17_500)


def test_dask_follows_the_same_rules(data):
    import dask.dataframe as dd
    from dask.distributed import Client

    gaps = with_gaps(data).assign(text=data.z.astype(str).mask(data.index == 77, "?"))
    spread = dd.from_pandas(gaps, 3)
    terms = "I(k * u + a + b) + C(id) + I(grade > 'mid') + hinge(x) + I(center(t.dt.day) > 0)"
    with Client(processes=False, n_workers=1, dashboard_address="127.0.0.1:0"):
        fit, expected = (pirls.glm(f"y ~ {terms}", each) for each in (spread, gaps))
        assert (fit.names, fit.dropped) == (expected.names, expected.dropped)
        assert_allclose(fit.predict(gaps), expected.predict(gaps), 1e-9)
        with pytest.raises(pirls.DataError, match=r"^row 77, column 'text'"):
            pirls.glm("y ~ text", spread)
        with pytest.raises(pirls.FormulaError, match="depends on other rows"):
            pirls.glm("y ~ x.fillna(x.mean())", spread)


def test_codes_that_look_like_numbers_can_be_factors(data):
    data["zip"] = np.resize(["02134", "10001", "94110"], ROWS)
    data["children"] = np.resize(["0", "1", "2", "3+"], ROWS)
    assert pirls.glm("y ~ zip + children", data).rank == 6
    data.loc[5, "zip"] = "unknown"
    with pytest.raises(pirls.DataError, match=r"^row 5.*C\(\)"):
        pirls.glm("y ~ zip", data)
    assert pirls.glm("y ~ C(zip)", data).rank == 4
    assert pirls.glm("y ~ zip", data.astype({"zip": "category"})).rank == 4
    assert (
        pirls.glm(
            "y ~ zip", from_polars(data).cast({"zip": pytest.importorskip("polars").Categorical})
        ).rank
        == 4
    )
    with pytest.raises(pirls.DataError, match="numbers as text"):
        pirls.glm("y ~ z", data.astype({"z": str}))
