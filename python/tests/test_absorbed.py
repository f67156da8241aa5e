"""Absorbed effects, against the same models with ordinary factors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pirls

pytestmark = pytest.mark.filterwarnings("ignore::pirls.SeparationWarning")


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(3)
    n = 600
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n)})
    data["firm"] = rng.integers(100, 160, n)
    data["year"] = rng.integers(2001, 2006, n).astype(float)
    data["region"] = rng.choice(["north", "south", "east"], n)
    data["kind"] = pd.Categorical(rng.choice(["b", "a"], n), ["b", "unused", "a"])
    data["y"] = rng.poisson(np.exp(0.3 * data.x + np.sin(data.firm) - 0.5))
    data.loc[3, "year"] = data.loc[7, "region"] = np.nan
    return data


@pytest.mark.parametrize("family", ["gaussian", "quasipoisson", "negative_binomial"])
def test_the_fit_is_that_of_ordinary_factors(panel, family):
    fit = pirls.glm("y ~ x + kind + offset(0.1 * z) | firm + year:region", panel, family)
    terms = "C(firm) + C(year):region + x + kind + offset(0.1 * z)"
    expected = pirls.glm(f"y ~ {terms}", panel, family)
    assert (fit.names, fit.dropped, fit.outcome) == (["x", "kind[T.a]"], 2, expected.outcome)
    assert_allclose(fit.coef_table(), expected.coef_table().loc[fit.names], rtol=1e-6)
    for name in "deviance", "null_deviance", "df_residual", "aic", "dispersion", "theta":
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-8)
    assert_array_equal(fit.flagged_rows, expected.flagged_rows)
    assert_allclose(fit.predict(panel), expected.predict(panel), atol=1e-7)
    assert_allclose(fit.residuals(), expected.residuals(), atol=1e-7)
    for kind, groups in ("HC0", None), ("HC1", None), ("cluster", ["firm", "year"]):
        small = "none" if groups else "plain"
        own, other = (
            each.cov(kind, groups=groups, small_sample=small, columns=["x"])
            for each in (fit, expected)
        )
        assert_allclose(own, other, rtol=1e-6)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 0 + x | firm + year^region",
        "y~x|C(firm)+`year`:region + firm",
        "y ~ . - z - kind | firm + region:year",
    ],
)
def test_spellings(panel, formula):
    expected = pirls.glm("y ~ x | firm + year:region", panel)
    for data in panel, pirls.Data(panel):
        assert_allclose(pirls.glm(formula, data).coef, expected.coef)


def test_effects_add_up_to_predictions_also_from_a_pickle(panel):
    fit = pirls.glm("y ~ x | firm + year:region:kind", panel.dropna(), "poisson")
    fit = pickle.loads(pickle.dumps(fit))
    firm, cell = fit.fixed_effects().values()
    assert fit.absorbed.levels == {"firm": 60, "year:region:kind": 30}
    assert (cell.index[0], cell.iloc[0]) == ((2001, "east", "b"), 0)
    new = panel.dropna()[::-7].reset_index(drop=True)
    cells = pd.MultiIndex.from_frame(new[["year", "region", "kind"]])
    expected = fit.coef[0] * new.x + firm[new.firm].to_numpy() + cell[cells].to_numpy()
    assert_allclose(fit.predict(new, scale="link"), expected)

    new.loc[0, "firm"], new.loc[1, "region"], new.loc[2, "year"] = 7, "west", np.nan
    with pytest.warns(pirls.AliasWarning, match="do not determine the means.*0.*1"):
        predicted = fit.predict(new, scale="link")
    assert_allclose(predicted, np.where(new.index < 3, np.nan, expected))


@pytest.mark.parametrize(
    ("family", "absorbed", "ordinary"),
    [
        ("quasipoisson", "region[z] + kind", "region + kind + region:z"),
        ("gaussian", "firm[z]", "C(firm) + C(firm):z"),
        ("gaussian", "firm[year, z] + year", "C(firm) + C(year) + C(firm):year + C(firm):z"),
        ("quasipoisson", "firm + kind^region[[z]]", "C(firm) + kind:region:z"),
        ("poisson", "firm[z] + region[z]", "C(firm) + region + C(firm):z + region:z"),
    ],
)
@pytest.mark.filterwarnings("ignore::pirls.AliasWarning")
def test_slopes_are_those_of_ordinary_interactions(panel, family, absorbed, ordinary):
    panel = panel.dropna().assign(t=panel.year)
    fit = pirls.glm(f"y ~ x | {absorbed}", panel, family)
    expected = pirls.glm(f"y ~ {ordinary.replace(':year', ':t')} + x", panel, family)
    assert (fit.outcome, fit.df_residual) == (expected.outcome, expected.df_residual)
    assert_allclose(fit.coef_table(), expected.coef_table().loc[["x"]], rtol=1e-6)
    assert_array_equal(fit.flagged_rows, expected.flagged_rows)
    predicted = pickle.loads(pickle.dumps(fit)).predict(panel)
    assert_allclose(predicted, expected.predict(panel), atol=1e-6)
    own, other = (each.cov("HC0", columns=["x"]) for each in (fit, expected))
    assert_allclose(own, other, rtol=1e-6)


def test_slopes_add_up_to_predictions(panel):
    data = panel.dropna().assign(t=lambda x: x.year.where(x.firm != 100, 2003))
    fit = pirls.glm("y ~ x | region + firm[t]", data)
    region, firm, slope = fit.fixed_effects().values()
    assert (slope.name, firm[100], [*slope.index[slope.isna()]]) == ("firm[[t]]", 0, [100])
    new = data.assign(t=2003.0 + (data.x > 0))
    by_firm = firm[new.firm].to_numpy() + slope.fillna(0)[new.firm].to_numpy() * new.t
    expected = fit.coef[0] * new.x + region[new.region].to_numpy() + by_firm
    with pytest.warns(pirls.AliasWarning, match="do not determine"):
        assert_allclose(fit.predict(new), expected.mask((new.firm == 100) & (new.x > 0)))
    assert pirls.compare(pirls.glm("y ~ x + t | region + firm", data), fit).df == 58


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + kind + w | firm:year", "poisson"),
        ("y ~ x + C(firm) | region", "gaussian"),
        ("y ~ 1 | firm", "negative_binomial"),
    ],
)
@pytest.mark.filterwarnings("ignore::pirls.AliasWarning", "ignore:The covariance is indefinite")
def test_one_term_is_absorbed_in_batches(panel, tmp_path, formula, family):
    data = panel.assign(w=(panel.y == 0) * (panel.z > 1.5) * 1.0).dropna(subset="region")
    data = data.dropna(subset="year").reset_index(drop=True)
    data.to_parquet(tmp_path / "panel.parquet")
    fit = pirls.glm(formula, tmp_path / "panel.parquet", family, batch_rows=250)
    expected = pirls.glm(formula, data, family)
    assert (fit.absorbed, fit.outcome, fit.names) == (
        expected.absorbed,
        expected.outcome,
        expected.names,
    )
    for name in "coef", "se", "deviance", "null_deviance", "df_residual", "aic", "flagged_rows":
        assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-6)
    for own, other in zip(*(x.fixed_effects().values() for x in (fit, expected)), strict=True):
        pd.testing.assert_series_equal(own, other, atol=1e-6)
    assert_allclose(fit.residuals(), expected.residuals(), atol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(data), expected.predict(), atol=1e-6)
    for asked in {"cov": "HC1"}, {"groups": data.index}, {"groups": ["firm", data.z > 0]}:
        assert_allclose(fit.coef_table(**asked), expected.coef_table(**asked), rtol=1e-6)


def test_an_absorbed_regressor_is_named(panel):
    with pytest.warns(pirls.AliasWarning, match="'year' are NaN"):
        fit = pirls.glm("y ~ year + x | firm + year", panel)
    assert_allclose(fit.coef, [np.nan, *pirls.glm("y ~ x | firm + year", panel).coef])


def test_nested_fits_are_compared(panel):
    data = panel.dropna()
    absorbed = [pirls.glm(f"y ~ {x}", data) for x in ("1 | firm", "x | firm + year")]
    ordinary = [pirls.glm(f"y ~ {x}", data) for x in ("C(firm)", "x + C(firm) + C(year)")]
    assert_allclose(pirls.compare(*absorbed)[1:], pirls.compare(*ordinary)[1:])
    with pytest.raises(pirls.ArgumentError, match="not nested"):
        pirls.compare(pirls.glm("y ~ 1 | region", data), absorbed[1])


def test_the_summary_says_what_was_used(panel):
    fit = pirls.glm("y ~ x | firm + year", panel.dropna())
    text = str(fit.summary(groups=["firm", "year"]))
    for part in "Clustered by firm, year", "(K = 2, G = 5), t tests on 4 df", "firm (60), year (5)":
        assert part in text
    assert f"Observations: {len(panel.dropna())}" in text
    assert "components: 1" in text
    assert "components" not in str(pirls.glm("y ~ x | firm", panel).summary())
    table = fit.coef_table(groups=["firm", "year"])
    assert_allclose((table.upper - table.coef) / table.se, 2.776445, rtol=1e-6)


def test_any_fit_is_clustered_in_several_ways(panel):
    data = panel.dropna()
    fit = pirls.glm("y ~ x + z + region + kind", data, "poisson")
    both = data.groupby(["firm", "region"]).ngroup()
    a, b, c = (fit.cov("cluster", groups=each) for each in ("firm", "region", both))
    assert np.linalg.eigvalsh(a + b - c)[0] < 0
    for groups in ["firm", "region"], (data.firm, "region"), data[["firm", "region"]]:
        with pytest.warns(UserWarning, match="indefinite"):
            assert_allclose(fit.cov("cluster", groups=groups), a + b - c)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x | firm[[z]]", {}, "only slopes"),
        ("y ~ x | firm[region]", {}, "no slope"),
        ("y ~ x | firm[I(1 / (z > 0))]", {}, "not finite"),
        ("y ~ x | firm * year", {}, "no factor to absorb"),
        ("y ~ x | ", {}, "no factor to absorb"),
        ("y ~ x | firm | year", {}, "2 bars"),
        ("y ~ x | y", {}, "its own predictor"),
        ("y ~ x | s(z)", {}, "cannot be absorbed"),
        ("y ~ x | frim", {}, "frim"),
        ("y ~ x | firm", {"lower": 0}, "bounds"),
        ("y ~ x | firm", {"family": "zero_inflated_poisson"}, "one predictor"),
    ],
)
def test_refusals(panel, formula, options, message):
    with pytest.raises(pirls.Error, match=message):
        pirls.glm(formula, panel, **options)


def test_a_large_factor_before_the_bar_is_refused_at_once():
    rows = np.arange(60_000)
    data = pd.DataFrame({"y": rows % 7, "a": rows // 2, "b": rows % 11})
    with pytest.raises(pirls.LimitError, match="absorb the other large factors"):
        pirls.glm("y ~ C(a) | b", data)


def test_other_routes_refuse(panel, tmp_path):
    panel.to_parquet(tmp_path / "panel.parquet")
    for terms in "firm + year", "firm[z]":
        with pytest.raises(pirls.ArgumentError, match="one term, without slopes"):
            pirls.glm(f"y ~ x | {terms}", tmp_path / "panel.parquet")
    with pytest.raises(pirls.ArgumentError, match="takes no penalty"):
        pirls.glm("y ~ x | firm", tmp_path / "panel.parquet", lower=0)
    with pytest.raises(pirls.FormulaError, match="has absorbed effects"):
        pirls.glm_path("y ~ x | firm", panel)
    with pytest.raises(pirls.ArgumentError, match="covariance of the absorbed effects"):
        pirls.glm("y ~ x | firm", panel).leverage()


@pytest.mark.gpu
@pytest.mark.parametrize("effects", ["firm + year", "firm:kind + year:region + firm:year"])
def test_a_smooth_beside_effects_on_the_gpu(panel, effects):
    formula = f"y ~ s(x, k=5) | {effects}"
    fit, expected = (pirls.glm(formula, panel, "poisson", backend=b) for b in ("gpu", "cpu"))
    assert (fit.backend, fit.outcome) == ("gpu", expected.outcome)
    assert_allclose(fit.coef, expected.coef, atol=1e-6)
    assert_array_equal(fit.flagged_rows, expected.flagged_rows)


@pytest.mark.filterwarnings("ignore::pirls.SeparationWarning")
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_separation_gives_no_limit_to_a_pair_that_it_leaves_open(family):
    """The zeros put a below b, and a below c below d. They do not order b and d."""
    data = pd.DataFrame({"w": [*"aabbccddaac"], "f": [*"AABBCCDDBCD"], "y": [0, 1] * 4 + [0] * 3})
    fit = pickle.loads(pickle.dumps(pirls.glm("y ~ 1 | w + f", data, family)))
    assert_allclose(fit.predict(data), [0.5] * 8 + [0] * 3)
    with pytest.warns(pirls.AliasWarning, match="do not determine"):
        assert np.isnan(fit.predict(pd.DataFrame({"w": [*"bd"], "f": [*"DB"]}))).all()


@pytest.mark.filterwarnings("ignore::pirls.SeparationWarning")
@pytest.mark.parametrize("seed", range(6))
def test_no_infinite_effect_sends_a_row_the_wrong_way(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.integers([30, 20, 4, 2], size=(110, 4)), columns=[*"abcy"])
    fit = pirls.glm("y ~ 1 | a + b + c", data, "binomial")
    rows = fit.flagged_rows
    assert len(rows)
    assert_allclose(fit.predict(data)[rows], data.y[rows])
    with np.errstate(invalid="ignore"):
        sums = sum(each[data[name]].to_numpy() for name, each in fit.fixed_effects().items())
    assert_allclose(sums[np.isinf(sums)] > 0, data.y[np.isinf(sums)])


def test_a_clustered_matrix_keeps_the_degrees_of_freedom_of_its_tests(panel):
    fit = pirls.glm("y ~ x + z | firm + year", panel)
    matrix = fit.cov("cluster", groups="year")
    for cov in matrix, matrix.copy(), pickle.loads(pickle.dumps(matrix)):
        assert_allclose(fit.coef_table(cov=cov), fit.coef_table(groups="year"))
        assert_allclose(fit.conf_int(cov=cov), fit.conf_int(groups="year"))
        assert_allclose(
            *(fit.wald_test("x", **how).p_value for how in ({"cov": cov}, {"groups": "year"}))
        )
        assert "t tests on 4 df" in str(fit.summary(cov=cov))
    assert (type(2 * matrix), type(matrix.sum())) == (np.ndarray, np.float64)
    assert_array_equal(pickle.loads(pickle.dumps(matrix[0])), matrix[0])
    matrix *= 2
    assert_allclose(fit.coef_table(cov=matrix), fit.coef_table(cov=np.array(matrix)))
