"""Parquet data sets and memory-mapped arrays, which are read a batch of rows at a time."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from formulaic.transforms import stateful_transform
from numpy.testing import assert_allclose, assert_array_equal
from support import POISSON

import pirls


def assert_equal_fits(actual, expected):
    assert (actual.names, actual.outcome) == (expected.names, expected.outcome)
    for name in ("coef", "se", "deviance", "null_deviance", "aic", "theta", "edf", "dropped"):
        assert_allclose(getattr(actual, name), getattr(expected, name), 1e-10, 1e-10, err_msg=name)


@pytest.fixture
def table(frame):
    """Sorted, so that each batch has levels and ranges of its own, and with gaps."""
    frame = frame.sort_values(["b", "z"], ascending=False).reset_index(drop=True)
    frame = frame.astype({"k": "Int64", "flag": "boolean"})
    frame.loc[[3, 250], "x"] = np.nan
    frame.loc[60:130, "c"] = None  # a whole batch
    frame.loc[301, ["k", "flag"]] = None
    frame["odd name é"] = frame.z.round(1)
    return pa.Table.from_pandas(frame).replace_schema_metadata()


@pytest.fixture
def folder(table, tmp_path):
    for name, rows in {"0": slice(0, 150), "1": slice(150, 150), "2": slice(150, None)}.items():
        pq.write_table(table[rows], tmp_path / f"{name}.parquet", row_group_size=90)
    return tmp_path


@pytest.mark.parametrize(
    "terms",
    [
        "x + a * b + c + flag",
        "0 + C(k) + C(b, contr.sum):x + C(a, levels=['high', 'mid', 'low'])",
        "center(x) + scale(z) + standardize(k):c + I(scale(center(x) ** 2) * scale(z, center=1))",
        "poly(x, 3) + poly(z, 2, raw=True) + offset(log(z))",
        "bs(x, df=6) + bs(`odd name é`, df=5, degree=2)",
        "bs(x, knots=knots) + bs(z, df=5, lower_bound=1.5, extrapolation='clip')",
        "cr(z, df=4) + cc(Q('odd name é'), knots=[1.5, 2.5]) - 1",
        "I(b == 'n') + hashed(b, levels=3) + half(x)",
        ".",
    ],
)
@pytest.mark.filterwarnings("ignore::pirls.AliasWarning")  # two splines that each span 1
def test_a_formula_means_what_it_does_in_memory(table, folder, terms):
    context = {"knots": [-1, 1], "half": lambda x: x / 2}
    options = {"family": "poisson", "weights": "z", "context": context}
    fit = pirls.glm(f"y ~ {terms}", folder, batch_rows=60, **options)
    expected = pirls.glm(f"y ~ {terms}", table, **options)
    assert_equal_fits(fit, expected)
    assert_allclose(fit.predict(table), expected.predict(table), 1e-9)


@pytest.mark.parametrize(
    "formula, family, options",
    [
        ("scale(y) ~ x + b", "gaussian", {"offset": 0.5}),
        ("c ~ x + b", "binomial", {}),
        ("y + k ~ x", "binomial", {"link": "cloglog"}),
        ("I(y * y) ~ x + a", "negative_binomial", {"offset": "log(z)"}),
        ("y ~ x + b", pirls.Family.from_expressions(**POISSON), {"penalty": np.eye(5)}),
        ("y ~ x + b", "quasipoisson", {"upper": {"x": 0.1}}),
    ],
)
def test_responses_families_and_options(table, folder, formula, family, options):
    fit = pirls.glm(formula, str(folder), family, batch_rows=60, **options)
    assert_equal_fits(fit, pirls.glm(formula, table, family, **options))


def test_smooths(table, folder):
    fits = [
        pirls.glm("y ~ s(x) + s(z, k=6) + c", data, "poisson", batch_rows=60)
        for data in (folder, table)
    ]
    assert_allclose(fits[0].term("s(x)"), fits[1].term("s(x)"), atol=1e-8)
    assert_allclose(fits[0].coef, fits[1].coef, atol=1e-8)


def test_results_by_row(table, folder):
    fit, expected = (
        pirls.glm("y ~ x + c", data, "poisson", offset="log(z)", batch_rows=60)
        for data in (folder, table)
    )
    assert "73 rows dropped" in str(fit.summary())
    assert_array_equal(fit.row_labels, expected.row_labels)
    assert_allclose(fit.predict(se=True), expected.predict(se=True))
    assert_allclose(fit.residuals(), expected.residuals())
    assert_allclose(fit.leverage(), expected.leverage())
    for kind in ("HC0", "HC1", "HC2", "HC3"):
        assert_allclose(fit.cov(kind), expected.cov(kind))
    given = table.to_pandas().b
    for groups in "b", "c", given, given.to_numpy(), given[expected.row_labels].tolist():
        assert_allclose(fit.cov("cluster", groups=groups), expected.cov("cluster", groups=groups))
    for groups, text in ("absent", "no column"), (range(5), "5 labels"), (given[::-1], "labels"):
        with pytest.raises(pirls.ArgumentError, match=text):
            fit.cov("cluster", groups=groups)
    with pytest.raises(pirls.DataError, match="is missing") as raised:
        fit.cov("cluster", groups="k")
    assert raised.value.row == 301
    loaded = pickle.loads(pickle.dumps(fit))
    assert_allclose(loaded.predict(folder), expected.predict(table))
    assert_allclose(loaded.predict(folder, offset="k"), expected.predict(table, offset="k"))


def test_partitions_filters_and_the_index_of_pandas(frame, tmp_path):
    frame = frame[["y", "x", "a", "z", "b"]]
    frame.to_parquet(tmp_path, partition_cols=["b"])
    assert_equal_fits(pirls.glm("y ~ .", tmp_path, batch_rows=70), pirls.glm("y ~ .", frame))
    some = ds.dataset(tmp_path, partitioning="hive").filter(ds.field("b") != "e")
    fit = pirls.fit(some, "y", "poisson", weights="z", batch_rows=70)
    rest = frame[frame.b != "e"]
    assert_equal_fits(fit, pirls.fit(rest[["x", "a", "b"]], rest.y, "poisson", weights=rest.z))
    assert_equal_fits(fit, pirls.fit(rest, "y", "poisson", weights="z"))


@pytest.mark.parametrize(
    "values", [[0.5, 1, 2.5], [True, False], ["01", "02", "10"], [3, 7, 20]], ids=str
)
@pytest.mark.parametrize("kind", ["folders", "categorical", "index"])
def test_columns_are_what_pandas_held(frame, tmp_path, kind, values):
    frame = frame[["y", "x"]].assign(key=np.resize(values, len(frame))).sort_values("key")
    if kind != "folders":
        frame = frame.set_index("key") if kind == "index" else frame.astype({"key": "category"})
    frame.to_parquet(tmp_path / "data", partition_cols=["key"] if kind == "folders" else None)
    fit, expected = (pirls.glm("y ~ .", data, batch_rows=70) for data in (tmp_path / "data", frame))
    assert_equal_fits(fit, expected)
    assert_allclose(fit.predict(frame), expected.predict(frame))


def test_folders_from_polars(frame, tmp_path):
    pl = pytest.importorskip("polars")
    data = pl.from_pandas(frame[["y", "x", "flag"]].assign(dose=frame.k / 2))
    data.write_parquet(tmp_path, partition_by=["flag", "dose"])
    assert_equal_fits(pirls.glm("y ~ .", tmp_path), pirls.glm("y ~ .", data))


@pytest.mark.parametrize("lacking", ["2", "-"], ids=["last", "first"])
def test_files_whose_columns_differ_are_read_as_one_table(frame, tmp_path, lacking):
    frame = frame[["y", "x", "a"]]
    frame[:200].to_parquet(tmp_path / "0")
    frame[200:300].astype({"y": "int16", "a": str})[["a", "x", "y"]].to_parquet(tmp_path / "1")
    frame[300:].drop(columns="x").to_parquet(tmp_path / lacking)
    fit = pirls.glm("y ~ x + a", tmp_path, batch_rows=70)
    assert_equal_fits(fit, pirls.glm("y ~ x + a", frame.assign(x=frame.x[:300])))


def test_the_levels_of_a_file_from_polars(frame, tmp_path):
    pl = pytest.importorskip("polars")
    kinds = {"b": pl.Categorical, "c": pl.Enum(["q", "p"])}
    data = pl.from_pandas(frame[["y", "b", "c"]]).sort("b", descending=True).cast(kinds)
    data.write_parquet(tmp_path / "data")
    assert_equal_fits(pirls.glm("y ~ .", tmp_path, batch_rows=70), pirls.glm("y ~ .", data))


def test_errors_and_warnings_name_the_row_in_the_data_set(folder):
    with pytest.raises(pirls.DataError, match=r"^row 301, column 'k'"):
        pirls.fit(ds.dataset(folder).to_table(["y", "k"]), "y")
    table = pq.read_table(folder).to_pandas()
    table.loc[333, "y"] = -1
    table["alone"] = table.index == 340
    table.loc[340, "y"] = 0
    table.to_parquet(path := folder / "whole")
    with pytest.raises(pirls.DataError, match=r"^row 333"):
        pirls.glm("y ~ x + c", path, "poisson", batch_rows=60)
    with pytest.warns(pirls.SeparationWarning, match="fitted perfectly: 340"):
        pirls.glm("abs(y) ~ x + c + alone", path, "poisson", batch_rows=60)


def write_files(folder, *columns):
    rng = np.random.default_rng(0)
    parts = [pd.DataFrame({"x": x, "y": rng.normal(size=len(x))}) for x in columns]
    for index, part in enumerate(parts):
        part.to_parquet(folder / f"{index}.parquet")
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(
    "columns",
    [
        (np.arange(9, dtype=np.float32), np.arange(9) / 7 + 1e3),
        (np.arange(9), np.arange(9) / 7),
        (np.arange(9) > 4, np.arange(9)),
        ([None] * 9, [*"abcabcabc"]),
    ],
)
def test_files_are_read_in_a_type_that_holds_them_all(tmp_path, columns):
    whole = write_files(tmp_path, *columns)
    assert_equal_fits(pirls.glm("y ~ x", tmp_path), pirls.glm("y ~ x", whole))


@pytest.mark.parametrize("term", ["I(x - x.min())", "I(x / x.max())"])
def test_a_term_that_looks_across_batches_is_refused(tmp_path, term):
    write_files(tmp_path, [2020] * 9, [2021] * 9)
    with pytest.raises(pirls.FormulaError, match="depends on other rows"):
        pirls.glm(f"y ~ {term}", tmp_path, batch_rows=9)


@stateful_transform
def ranged(x, _state=None):
    return x / _state.setdefault("most", x.max())


@pytest.mark.parametrize("term", ["I(z - z.mean())", "lag(z)", "ranged(z)", "C(pd.qcut(z, 2))"])
def test_a_term_that_looks_across_rows_is_refused(folder, term):
    with pytest.raises(pirls.FormulaError, match="depends on other rows"):
        pirls.glm(f"y ~ {term}", folder, batch_rows=60, context={"ranged": ranged, "pd": pd})


@pytest.mark.parametrize(
    "formula, options, message",
    [
        ("y ~ absent", {}, "no column 'absent'"),
        ("y ~ log(absent)", {}, "absent"),
        ("y ~ cr(z, df=4, constraints='center')", {}, "all the rows at once"),
        ("y ~ center(x * np.nan)", {}, "all missing"),
        ("y ~ I(x * np.nan)", {}, "every row"),
        ("y ~ x", {"weights": np.ones(400)}, "is an array"),
        ("y ~ x", {"batch_rows": 0}, "batch_rows"),
        ("y ~ x", {"firth": True, "family": "poisson"}, "[Ff]irth"),
    ],
)
def test_bad_models(folder, formula, options, message):
    with pytest.raises(pirls.Error, match=f"{message}.*Fix: "):
        pirls.glm(formula, folder, **options)


def rewrite(path, change):
    frame = pd.read_parquet(path)
    change(frame).to_parquet(path, row_group_size=90)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(path.read_bytes()[:500]),
        lambda path: rewrite(path, lambda frame: frame[:-1]),
        lambda path: rewrite(path, lambda frame: frame.assign(x=frame.x + 1)),
        lambda path: rewrite(path, lambda frame: frame.assign(b="new")),
    ],
)
def test_a_file_that_changes_during_the_fit(folder, spoil):
    pending = [folder / "2.parquet"]

    def between(progress):
        if progress.passes > 1 and pending:
            spoil(pending.pop())

    with pytest.raises(pirls.SourceError, match="Fix: "):
        pirls.glm("y ~ x + b", folder, "poisson", batch_rows=60, progress=between)


@pytest.mark.parametrize("column", ["y", "b"])
def test_a_file_that_changes_after_the_fit(folder, column):
    fit = pirls.glm("y ~ x + b", folder, "poisson", batch_rows=60)
    rewrite(folder / "2.parquet", lambda frame: frame.assign(**{column: [*frame[column]][::-1]}))
    for by_row in fit.residuals, fit.predict, lambda: fit.cov("HC3"):
        with pytest.raises(pirls.SourceError, match="have changed"):
            by_row()


def test_paths_to_no_data(table, tmp_path):
    (tmp_path / "text").write_text("y,x\n1,2\n")
    (tmp_path / "bare").mkdir()
    for name in ("absent", "text", "bare"):
        with pytest.raises(pirls.SourceError, match=name):
            pirls.glm("y ~ x", tmp_path / name)
    pq.write_table(table[:0], tmp_path / "empty")
    with pytest.raises(pirls.ArgumentError, match="no rows"):
        pirls.glm("y ~ x", tmp_path / "empty")


def mapped(path, array, mode="r"):
    np.save(path.with_suffix(".npy"), array)
    return np.load(path.with_suffix(".npy"), mmap_mode=mode)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f8", "f4", "u2", ">f8"])
def test_a_memory_mapped_array(counts, tmp_path, dtype, order):
    X, y = counts
    options = {"weights": 1 + X[:, 1], "offset": 0.25}
    given = mapped(tmp_path / "X", X.astype(dtype, order)), mapped(tmp_path / "y", y)
    fit = pirls.fit(*given, "poisson", batch_rows=70, **options)
    expected = pirls.fit(X, y, "poisson", **options)
    assert_equal_fits(fit, expected)
    assert_allclose(fit.residuals(), expected.residuals())


def test_changes_to_a_map_count_before_a_fit_and_fail_one_under_way(counts, tmp_path):
    X, y = counts
    for mode in ("c", "r+"):
        given = mapped(tmp_path / mode, X, mode)
        given[:, 1] *= 2
        fit = pirls.fit(given, y, "poisson", batch_rows=70)
        assert_equal_fits(fit, pirls.fit(X * [1, 2, 1, 1], y, "poisson"))
    with pytest.raises(pirls.SourceError, match="Fix: "):
        pirls.fit(given, y, "poisson", batch_rows=70, progress=lambda p: given.put(999, p.passes))
    given[222, 2] = np.nan
    with pytest.raises(pirls.DataError, match=r"^row 222, column 2"):
        pirls.fit(given, y, "poisson", batch_rows=70)


def test_batches_get_the_curvature_and_count_their_passes(counts, tmp_path):
    X, y = counts
    model, seen = ((y > 1) * 1.0, "binomial", "cloglog"), []
    options = {"curvature": "fisher", "max_iterations": 2}
    with pytest.warns(pirls.IterationLimitWarning):
        expected = pirls.fit(X, *model, **options)
    given = mapped(tmp_path / "X", X)
    with pytest.warns(pirls.IterationLimitWarning):
        fit = pirls.fit(given, *model, batch_rows=70, progress=seen.append, **options)
    assert_allclose(fit.coef, expected.coef, 1e-10)
    assert [each.passes for each in seen] == sorted(each.passes for each in seen)


@pytest.mark.parametrize(
    "kind", [pa.string(), pa.large_string(), pa.dictionary(pa.int32(), pa.string())]
)
@pytest.mark.parametrize("count", [7, 2100])
def test_strings_are_looked_up_in_each_pass(tmp_path, kind, count):
    rng = np.random.default_rng(5)
    levels = sorted(["", "é", "a\0b", *(f"{'x' * (k % 19)}{k}" for k in range(count))])
    labels = [*levels, *rng.choice(np.array([*levels, None]), 3 * count), "only beside a gap"]
    x = np.append(rng.normal(size=len(labels) - 1), np.nan)
    columns = {"g": pa.array(labels).cast(kind), "x": x, "y": 1 + rng.poisson(3, len(x))}
    pq.write_table(table := pa.table(columns), tmp_path / "t.parquet", row_group_size=count)
    streamed = pirls.glm("y ~ x + g", tmp_path, "poisson", batch_rows=2 * count)
    whole = pirls.glm("y ~ x + g", table, "poisson")
    assert_equal_fits(streamed, whole)
    assert_allclose(streamed.predict(), whole.predict())
