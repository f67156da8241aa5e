"""Gaps in a large table that only the fit's first pass meets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pirls
from pirls._inputs import gaps

pytestmark = pytest.mark.filterwarnings("ignore::pirls.FitWarning", "ignore::pirls.AliasWarning")

ROW = 501


@pytest.fixture(autouse=True)
def small_counts_as_large(monkeypatch):
    monkeypatch.setattr(gaps, "_MANY", 0)
    monkeypatch.setattr(gaps, "_SAMPLE", 4)


@pytest.fixture
def table():
    rng, n = np.random.default_rng(1), 3000
    table = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n).astype(np.float32)})
    table = table.assign(y=rng.poisson(2, n), g=rng.integers(3, size=n), h=np.arange(n) // 5)
    table = table.assign(twin=table.x, zero=0.0, w=1.0, b=table.y > 1, apart=table.z > 0)
    table.loc[table.h == ROW // 5, "y"] = 0  # a separated level
    table.loc[ROW, ["g", "w"]] = 0
    return table


@pytest.mark.parametrize(
    ("formula", "family", "gap", "options"),
    [
        ("y ~ x + z", "gaussian", "z", {}),
        ("y ~ x + z", "poisson", "x", {"backend": "reference"}),
        pytest.param("y ~ x + z", "poisson", "x", {"backend": "gpu"}, marks=pytest.mark.gpu),
        ("y ~ x + z", "poisson", "x", {"lower": {"x": 0}, "upper": {"x": 0}}),
        ("y ~ x + z", "poisson", "x", {"start": [0, 0, 0], "max_iterations": 1}),
        ("y ~ x + z", "poisson", "x", {"weights": "w"}),
        ("y ~ x + z + offset(log(w))", "poisson", "x", {}),
        ("y ~ x + twin", "poisson", "twin", {}),
        ("y ~ x + zero", "poisson", "zero", {}),
        ("y ~ x + C(h)", "poisson", "x", {}),
        ("y ~ x + C(h == 100)", "poisson", "x", {}),
        ("y ~ x + C(g) + C(g):z", "poisson", "z", {}),
        ("y ~ x + s(z)", "poisson", "x", {}),
        ("y ~ center(x) + z", "poisson", "x", {}),
        ("y ~ x | h", "poisson", "x", {}),
        ("b ~ x + z", "binomial", "x", {"firth": True}),
        ("apart ~ x + z", "binomial", "x", {}),
    ],
)
def test_a_lone_gap_drops_its_row(table, monkeypatch, formula, family, gap, options):
    table.loc[ROW, gap] = np.nan
    fit = pirls.glm(formula, table, family, **options)
    monkeypatch.setattr(gaps, "_MANY", np.inf)
    searched = pirls.glm(formula, table, family, **options)
    assert fit.dropped == searched.dropped > 0
    assert_array_equal(fit.coef, searched.coef)


def test_what_else_is_wrong_in_that_row_goes_with_it(table):
    table.loc[ROW, ["x", "y", "g"]] = np.nan, -1, 7
    fit = pirls.glm("y ~ x + C(g)", table, "poisson")
    assert fit.names == pirls.glm("y ~ x + C(g)", table.dropna(), "poisson").names
    table.loc[ROW + 1, "x"] = np.inf
    with pytest.raises(pirls.DataError, match="infinity") as raised:
        pirls.glm("y ~ x + C(g)", table, "poisson")
    assert (raised.value.row, raised.value.column) == (ROW + 1, "x")


def test_complete_columns_are_not_searched(table, monkeypatch):
    searched, search = [], pirls._core.gaps

    def counted(context, arrays):
        searched.extend(arrays)
        return search(context, arrays)

    monkeypatch.setattr(pirls._core, "gaps", counted)
    assert pirls.glm("y ~ x + z + C(g)", table, "poisson").dropped == 0
    assert [each.dtype.kind for each in searched] == ["i"]
