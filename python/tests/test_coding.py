"""Long columns are coded, checked and cut on several threads, and many levels get no objects."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import pirls
from pirls import _core
from pirls._data.coding import factorize
from pirls._data.levels import FEW, Levels
from pirls._data.tables import Table, as_series
from pirls._data.threads import LONG, threaded
from pirls._expressions.values import C, Numbers, gaps, without
from pirls._family import as_family
from pirls._inputs.plan import Plan
from pirls._results.saved import about_from, plain_about

ROWS = LONG + 4321
WORDS = ["", "a", "é", "ā", "\1\1", "🙂", "a long word that shares its start", "a long word"]


@pytest.fixture(autouse=True)
def three_threads():
    previous = pirls.configure(threads=3)
    yield
    pirls.configure(*previous)


def words():
    """Equal strings are different objects, and one occurs only in the last row."""
    values = np.random.default_rng(0).choice(WORDS, ROWS).astype(object)
    values[[5, 40_000, -1]] = None, None, "last"
    return values


def polars_series(values):
    return pytest.importorskip("polars").Series(values.tolist())


@pytest.mark.parametrize(
    "form",
    [
        lambda values: pd.Series(values, dtype=object),
        lambda values: pd.Series(values, dtype="string[python]"),
        lambda values: pd.Series(values, dtype="string[pyarrow]"),
        lambda values: pd.Series(values, dtype=pd.ArrowDtype(pa.string())),
        lambda values: pa.chunked_array([values[:999], values[999:]]),
        polars_series,
    ],
)
def test_strings_are_coded_as_pandas_would(form):
    expected, found = pd.factorize(values := words(), sort=True)
    codes, levels = factorize(as_series(form(values)))
    assert list(levels) == found.tolist()
    assert_array_equal(codes, expected)


@pytest.mark.parametrize(
    "column",
    [
        lambda k: (k % 250 - 125).astype(np.int8),
        lambda k: np.repeat(k, 2)[::2] * 3 - 2**62,
        lambda k: k * 10**9,
        lambda k: np.where(k == 7, np.nan, k / 4),
        lambda k: pd.array(k, "Int64").shift(3),
        lambda k: k.astype("M8[s]"),
        lambda k: np.array([1, 1.0, "1", float("nan")], object)[k % 4],
    ],
)
def test_other_values_are_too(column):
    series = pd.Series(column(np.random.default_rng(0).integers(0, 3000, ROWS)), copy=False)
    expected, found = pd.factorize(series, sort=True)
    codes, levels = factorize(series)
    assert list(levels) == found.tolist()
    assert_array_equal(codes, expected)


def test_a_number_among_long_text_is_found():
    values = words()
    values[-7] = 5
    with pytest.raises(pirls.DataError, match="mixes numbers with strings"):
        pirls.glm("y ~ g", {"y": np.ones(ROWS), "g": values})


def test_gaps_are_found_and_left_out():
    matrix = np.random.default_rng(0).normal(size=(ROWS, 3))
    matrix[[0, 16_383, 16_384], [0, 1, 2]] = np.nan
    columns = dict(zip("abc", matrix.T, strict=True)) | {"d": matrix[::-1, 0].astype("f4")}
    values = Numbers(columns | {"e": np.arange(ROWS) % 3 - 1}), C(words())
    missing = gaps(*values)
    assert np.flatnonzero(missing).tolist() == [0, 5, 16_383, 16_384, 40_000, ROWS - 1]
    for whole, complete in zip(values, without(missing, *values), strict=True):
        for before, after in zip(whole.arrays, complete.arrays, strict=True):
            assert_array_equal(after, before[~missing], strict=True)
    assert list(values[1].take(~missing).pruned().levels) == sorted(WORDS)
    assert "last" in list(values[1].pruned().levels)


@pytest.mark.parametrize("kind", ["i1", "i2", "i4", "i8"])
@pytest.mark.parametrize("step", [1, 2])
def test_a_missing_code_is_found_anywhere_in_a_word(kind, step):
    for row in range(19):
        codes = np.full(19 * step, 127, kind)[::step]
        assert threaded(_core.gaps, [codes]) is None
        codes[row] = -1
        assert np.flatnonzero(threaded(_core.gaps, [codes])).tolist() == [row]


@pytest.mark.parametrize("many", [np.arange(2 * FEW), [f"k{k}" for k in range(2 * FEW)]])
def test_many_levels_match_as_a_few_do(many):
    levels = Levels(many)
    for others in [many[9], "?", None, 9.0, True], [many[3]], list(many[::-1]):
        positions = {level: k for k, level in enumerate(levels)}
        assert Levels(others).among(levels).tolist() == [positions.get(x, -1) for x in others]
        assert list(levels.union(Levels(others))) == [*dict.fromkeys([*levels, *others])]
    assert list(levels.without(5)) == [*many[:5], *many[6:]]


def designed(formula, data):
    table, family = Table(data), as_family("gaussian", None)
    plan = Plan.of_formula(formula, table.names, {}, family, None, None)
    model, about = plan.unsmoothed(table, "this test")
    return model.design, about


def test_a_million_cells_and_many_levels_get_no_names_until_asked():
    k = np.arange(200_000)
    data = {"y": k / 2, "id": 3 * k, "a": k % 1000, "b": k // 200}
    tracemalloc.start()
    cells, _ = designed("y ~ 0 + C(a):C(b)", data)
    design, about = designed("y ~ b + C(id, contr.treatment(9))", data)
    again, _ = about.recipe.rebuild(Table({"b": [1], "id": [12]}), None)
    objects = sum(each.count for each in tracemalloc.take_snapshot().statistics("filename"))
    tracemalloc.stop()
    assert objects < 20_000
    assert (cells.columns, cells.names[1002]) == (10**6, "C(a)[2]:C(b)[1]")
    assert design.names[4:6] == [f"C(id, contr.treatment(9))[T.{k}]" for k in (6, 12)]
    assert design.names == again.names
    assert design.names.index("b") == 1


def test_the_names_of_many_levels_are_saved():
    k = np.arange(FEW + 2)
    for labels in k, k.astype(str):
        design, about = designed("y ~ 0 + x:C(g)", {"y": k, "x": k, "g": labels})
        loaded = about_from(pickle.loads(pickle.dumps(plain_about(about))))
        assert list(loaded.names) == list(design.names)
        assert loaded.recipe.levels == about.recipe.levels


def sum_of(names):
    return "(" + " + ".join(names) + ")"


NUMBERS, FACTORS = [f"x{j}" for j in range(400)], [f"g{j}" for j in range(20)]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (sum_of(NUMBERS[:260]) + " ** 2", r"`\(x0 \+ ... \+ x259\) \*\* 2` makes 33,930 terms"),
        (sum_of(NUMBERS[:200]) + ":" + sum_of(NUMBERS[200:]), "makes 40,000 terms"),
        (" * ".join(NUMBERS[:30]), "makes 65,535 terms"),
        (":".join(FACTORS), "'g0:g1:.*20 factors, past the limit of 4"),
        ("0 + C(x0):C(x1):C(x2)", r"'C\(x0\):C\(x1\):C\(x2\)': it has 27,000,000 columns"),
    ],
)
def test_a_design_past_a_limit_is_refused_with_its_size_and_cause(terms, message):
    k = np.arange(300)
    data = dict.fromkeys(["y", *NUMBERS], k) | dict.fromkeys(FACTORS, pd.Categorical(k % 20))
    with pytest.raises(pirls.LimitError, match=message):
        pirls.glm(f"y ~ {terms}", data)
