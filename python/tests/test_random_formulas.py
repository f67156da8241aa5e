"""A random formula on columns of random types and gaps gives the design computed in doubles."""

import decimal
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pirls

ROWS, CASES = 80, 300
LEVELS = ["top", "mid", "low"]
START = pd.Timestamp("2020-01-01")


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def stored(rng, values, types):
    """In one of the types, or if it has gaps in one that can hold them."""
    kind, gaps = pick(rng, types), np.isnan(values)
    if kind == "decimal":
        return pd.Series([None if np.isnan(each) else decimal.Decimal(each) for each in values])
    plain = np.where(gaps, 0, values).astype(kind)
    way = pick(rng, ["numpy", "nullable", "arrow", "objects"])
    if way == "numpy" and (plain.dtype.kind == "f" or not gaps.any()):
        return pd.Series(values.astype(kind))
    if way == "arrow":
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(plain, mask=gaps)))
    if way == "objects":
        return pd.Series(np.where(gaps, None, plain.astype(object)))
    return pd.Series(pd.array(plain)).mask(gaps)


def random_table(rng):
    """The frame, and its columns as doubles. Each type holds its values exactly."""
    plain = {
        "x": rng.integers(-64, 64, ROWS) / 16,
        "k": rng.integers(-120, 120, ROWS),
        "u": rng.integers(0, 250, ROWS),
        "m": rng.integers(10**6, 10**9, ROWS),
        "a": rng.integers(0, 2, ROWS),
        "b": rng.integers(0, 2, ROWS),
        "g": rng.integers(0, 3, ROWS),
        "t": rng.integers(0, 60, ROWS),
    }
    for name, values in plain.items():
        plain[name] = np.where(rng.random(ROWS) < pick(rng, [0, 0.05]), np.nan, values)
    types = {
        "x": ["float64", "float32", "decimal"],
        "k": ["int8", "int16", "int64", "float32", "decimal"],
        "u": ["uint8", "uint16", "uint64", "int32"],
        "m": ["int32", "uint32", "int64", "float64"],
        "a": ["bool"],
        "b": ["bool", "int8", "float64"],
    }
    frame = pd.DataFrame({name: stored(rng, plain[name], types[name]) for name in types})
    codes = np.nan_to_num(plain["g"], nan=-1).astype(int)
    frame["grade"] = pd.Categorical.from_codes(codes, LEVELS, ordered=True)
    frame["g"] = frame.grade.astype(object).astype(pick(rng, [object, "string", "category"]))
    frame["t"] = START + pd.to_timedelta(plain["t"], "D")
    frame["y"] = rng.normal(size=ROWS)
    return frame, plain


def known(values, *operands):
    return np.where(np.isnan(operands).any(axis=0), np.nan, values)


def both(p, q):
    return np.where((p == 0) | (q == 0), 0, p * q)


def chosen(p, a, b):
    return known(np.where(p == 1, a, b), p)


# A pattern, the kinds of its operands, and its meaning in doubles.
NUMBERS = [
    ("({} + {})", "nn", np.add),
    ("({} - {})", "nn", np.subtract),
    ("({} * {})", "nn", np.multiply),
    ("({} / (abs({}) + 1))", "nn", lambda a, b: a / (abs(b) + 1)),
    ("({} ** 2)", "n", np.square),
    ("({} ** 3)", "c", lambda a: a**3),
    ("((abs({}) + 1) ** -1)", "n", lambda a: 1 / (abs(a) + 1)),
    ("(-{})", "n", np.negative),
    ("({} // 3)", "c", lambda a: a // 3),
    ("({} % 7)", "c", lambda a: a % 7),
    ("log({})", "c", lambda a: np.log(a)),
    ("np.sqrt(np.abs({}))", "n", lambda a: np.sqrt(abs(a))),
    ("np.sign({})", "c", np.sign),
    ("np.maximum({}, {})", "nn", np.maximum),
    ("np.clip({}, 0, 50)", "n", lambda a: np.clip(a, 0, 50)),
    ("np.where({}, {}, {})", "fnn", chosen),
    ("np.nan_to_num({})", "c", np.nan_to_num),
    ("{}.fillna(2)", "c", lambda a: np.nan_to_num(a, nan=2)),
    ("center({})", "c", lambda a: a - np.nanmean(a)),
]
FLAGS = [
    ("({} > 0.5)", "c", lambda a: known(a > 0.5, a)),
    ("({} <= {})", "cc", lambda a, b: known(a <= b, a, b)),
    ("({} != {})", "ff", lambda a, b: known(a != b, a, b)),
    ("(0 < {} < 60)", "c", lambda a: known((a > 0) & (a < 60), a)),
    ("(np.sqrt({}) > 1)", "c", lambda a: known(np.sqrt(a) > 1, np.sqrt(a))),
    ("{}.isin([0, 1, 2])", "c", lambda a: known(np.isin(a, [0, 1, 2]), a)),
    ("np.isnan({})", "n", lambda a: 1.0 * np.isnan(a)),
    ("(~{})", "f", lambda p: 1 - p),
    ("(not {})", "f", lambda p: 1 - p),
    ("({} & {})", "ff", both),
    ("({} or {})", "ff", lambda p, q: 1 - both(1 - p, 1 - q)),
]


def expression(rng, plain, kind, depth):
    """The text and the values of a number (n), a flag (f) or a column (c)."""
    g, t = plain["g"], plain["t"]
    flags = {
        "a": plain["a"],
        "b": plain["b"],
        "(g == 'mid')": known(g == 1, g),
        "(grade > 'top')": known(g > 0, g),
        "(t >= '2020-02-01')": known(t >= 31, t),
    }
    if kind == "n" and rng.random() < 0.25:
        kind = "f"
    if kind == "c" or depth == 0:
        name = pick(rng, [*flags] if kind == "f" else [*"xkumab"])
        return name, (plain | flags)[name]
    pattern, kinds, meaning = pick(rng, FLAGS if kind == "f" else NUMBERS)
    parts = [expression(rng, plain, each, rng.integers(depth)) for each in kinds]
    if "!=" in pattern:  # the brackets of (p & q) != r do not survive parsing
        parts = [(f"(0 + {text})", values) for text, values in parts]
    return pattern.format(*(text for text, _ in parts)), meaning(*(values for _, values in parts))


def held(rng, frame, path):
    form = pick(rng, ["pandas", "pandas", "dict", "arrow", "polars", "parquet"])
    if form in ("pandas", "dict"):
        return form, frame if form == "pandas" else dict(frame.items())
    table = pa.Table.from_pandas(frame, preserve_index=False)
    if form == "polars":
        pl = pytest.importorskip("polars")
        data = pl.from_arrow(table).cast({"grade": pl.String})
        return form, data.cast({"grade": pl.Enum(LEVELS)})
    if form == "parquet":
        frame.to_parquet(path)
    return form, table if form == "arrow" else path


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:divide by zero")
def test_a_random_formula_gives_the_design_in_doubles(tmp_path):
    judged = Counter()
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        frame, plain = random_table(rng)
        (first, a), (second, b) = (expression(rng, plain, "n", 3) for _ in range(2))
        is_crossed = rng.random() < 0.3
        formula = f"y ~ I({first}) {'*' if is_crossed else '+'} I({second})"
        X = np.column_stack([np.ones(ROWS), a, b, *[a * b] * is_crossed])
        kept = ~np.isnan(X).any(axis=1)
        sizes = np.abs(X[kept]).max(axis=0, initial=0)
        is_usable = kept.sum() > 20 and np.all((sizes > 0) & (sizes < np.inf))
        if not is_usable or np.linalg.cond(X[kept] / sizes) > 1e3:
            continue
        form, data = held(rng, frame, tmp_path / str(seed))
        case = f"seed {seed}, {form}: {formula}"
        fit = pirls.glm(formula, data, batch_rows=30)
        coef = np.linalg.lstsq(X[kept] / sizes, frame.y[kept])[0]
        assert_array_equal(fit.row_labels, np.flatnonzero(kept), case)
        assert_allclose(fit.coef * sizes, coef, 1e-8, 1e-9, err_msg=case)
        new, other = random_table(rng)[0][:0], rng.choice(ROWS, 3)
        assert fit.predict(new).shape == (0,), case
        expected = (X / sizes @ coef)[other]
        assert_allclose(fit.predict(frame.iloc[other]), expected, 1e-8, 1e-9, err_msg=case)
        judged[form] += 1
    assert judged.total() >= CASES // 2
    assert len(judged) == 5
    assert min(judged.values()) >= CASES // 15
