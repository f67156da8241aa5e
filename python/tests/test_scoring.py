"""Held-out scores, new levels, the keywords that stand for others, and tables for people."""

import pickle

import matplotlib as mpl
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection
from sklearn.metrics import log_loss, mean_tweedie_deviance
from support import JOINT_MODELS, assert_same_fit

import pirls

mpl.use("agg")


def test_the_score_is_the_held_out_deviance(outcomes):
    train, test = outcomes[:300], outcomes[300:]
    fit = pirls.glm("n ~ x + b", train, "tweedie", power=1.5, weights="k", exposure="z")
    expected = mean_tweedie_deviance(test.n, fit.predict(test), sample_weight=test.k, power=1.5)
    assert_allclose(fit.score(test), expected)
    assert_allclose(fit.score(test.drop(columns=["n", "k"]), test.n, weights=test.k), expected)
    gappy = test.assign(n=test.n.where(test.x > -1), x=test.x.where(test.x < 1))
    assert_allclose(fit.score(gappy), fit.score(test[abs(test.x) < 1]))
    with pytest.raises(pirls.FormulaError, match="pass `y`"):
        fit.score(test.drop(columns="n"))
    with pytest.raises(pirls.DataError, match="r300"):
        fit.score(test.assign(n=-1))
    for model in pirls.glm, pirls.glm_path:
        found = model("b ~ x", train, "multinomial")
        at = {} if model is pirls.glm else {"index": 9}
        assert_allclose(found.score(test, **at), 2 * log_loss(test.b, found.predict(test, **at)))


@pytest.mark.parametrize(
    ("formula", "family", "keywords"),
    [
        ("c ~ x", "binomial", {}),
        ("y + k ~ x", "binomial", {}),
        ("np.log(t) ~ x | b + a", "gaussian", {}),
        ("n ~ x", "negative_binomial", {}),
        ("n + k ~ x", "beta_binomial", {}),
        ("t ~ x", "weibull", {"columns": {"lower": "t", "upper": "later"}}),
        *JOINT_MODELS.values(),
    ],
)
def test_the_score_of_the_training_rows_is_the_deviance(outcomes, formula, family, keywords):
    outcomes["later"] = (2 * outcomes.t).where(outcomes.flag)
    fit = pickle.loads(pickle.dumps(pirls.glm(formula, outcomes, family, **keywords)))
    weight = outcomes.k.sum() if "weights" in keywords else len(outcomes)
    if (formula, family) == ("y + k ~ x", "binomial"):
        weight = (outcomes.y + outcomes.k).sum()
    assert_allclose(fit.score(outcomes) * weight, fit.deviance, 1e-9)


def test_an_impossible_row_is_not_silent(frame):
    with pytest.warns(pirls.SeparationWarning):
        fit = pirls.glm("I(y * (c == 'p')) ~ c", frame, "poisson")
    assert np.isfinite(fit.score(frame))
    with pytest.warns(UserWarning, match=f"rules out these rows: '{(frame.c == 'q').idxmax()}'"):
        assert fit.score(frame, "y") == np.inf
    line = pirls.glm("z ~ k", frame.assign(z=frame.z + frame.k), "gamma", "identity")
    with pytest.warns(UserWarning, match="outside the range"):
        assert line.predict({"k": -9}) < 0
    with pytest.warns(UserWarning, match="infinite"):
        assert line.score({"k": -9, "z": 1}) == np.inf


def test_a_bad_record_is_named_or_costs_only_its_row(frame):
    fit = pirls.glm("y ~ C(k)", frame, "poisson", exposure="z")
    rows = [{"k": 2, "z": 1}, {"k": "2", "z": 1}]
    assert_allclose(fit.predict(rows, unseen="nan"), [*fit.predict(rows[:1]), np.nan])
    for unseen in "error", "reference":
        with pytest.raises(pirls.DataError, match="row 1, column 'k': it holds the string '2'"):
            fit.predict(rows, unseen=unseen)
    for given in {}, {"exposure": [1, -1]}:
        with pytest.raises(pirls.DataError, match="row 1: an exposure is -1"):
            fit.predict({"k": [1, 2], "z": [1, -1]}, **given)


def test_a_column_names_its_factor_in_every_predictor(outcomes):
    fit = pirls.glm("y ~ C(k, Sum) * x", outcomes, "poisson")
    assert fit.term("k").equals(fit.term("C(k, Sum)"))
    assert fit.wald_test("k") == fit.wald_test("C(k, Sum)")
    classes = pirls.glm("grade ~ C(k)", outcomes, "multinomial")
    assert classes.term("k").loc["good"].equals(classes.term("good:C(k)"))
    assert classes.wald_test("k").df == 6
    panels = classes.plot_terms(terms="k").axes[:2]
    assert [axes.get_title() for axes in panels] == ["fair:C(k)", "good:C(k)"]


@pytest.mark.parametrize("term", ["b", "C(b, Treatment('s'))", "b:x + x", "a"])
def test_a_new_level_costs_only_its_row(frame, term):
    fit = pirls.glm(f"y ~ {term}", frame, "poisson")
    new = frame[:5].astype({"a": str})
    odd = new.assign(b=["?", *new.b[1:]], a=["?", *new.a[1:]])
    with pytest.raises(pirls.DataError, match="unseen"):
        fit.predict(odd)
    assert_allclose(fit.predict(odd, unseen="nan"), [np.nan, *fit.predict(new[1:])])
    base = new.assign(b=["s" if "Treat" in term else "e", *new.b[1:]], a=["low", *new.a[1:]])
    assert_allclose(fit.predict(odd, unseen="reference"), fit.predict(base))
    assert_allclose(fit.score(odd, unseen="nan"), fit.score(new[1:]))
    assert fit.design(odd, unseen="nan").iloc[0].isna().all()
    assert_allclose(fit.design(odd, unseen="reference", sparse=True).toarray(), fit.design(base))


def test_a_factor_with_all_its_levels_gives_a_new_one_no_effect(frame):
    name = "C(b, spans_intercept=False)"
    fit = pirls.glm(f"y ~ {name}", frame, "poisson", penalty={name: 50})
    assert_allclose(fit.coef[1:].sum(), 0, atol=1e-10)
    assert_allclose(
        fit.predict({"b": ["?", "w"]}, unseen="reference", scale="link"),
        fit.coef[0] + [0, fit.coef[4]],
    )
    path = pirls.fit_path(frame[["x", "b"]], frame.y, "poisson", lambdas=[0.01])
    assert_allclose(
        path.predict({"x": 1, "b": "?"}, 0, unseen="reference"), np.exp(path.coef[0, 0])
    )


@pytest.mark.parametrize("term", ["b", "C(k)", "a", "C(b, levels=['w', 's', 'n', 'e'])"])
def test_missing_values_can_be_a_level(frame, term, tmp_path):
    gaps = (np.arange(400) % 7 == 0) & (np.arange(400) // 100 == 1)
    frame = frame.astype({"k": "Int64"})
    frame.loc[gaps, ["a", "b", "k"]] = None
    fit = pirls.glm(f"y ~ {term}", frame, "poisson", missing="level")
    assert (fit.dropped, fit.names[-1]) == (0, f"{term}[T.(missing)]")
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(frame[gaps]), frame.y[gaps].mean())
    assert_allclose(fit.margins().effect.iloc[-1], frame.y[gaps].mean() - np.exp(fit.coef[0]))
    assert fit.term(term).exposure.iloc[-1] == gaps.sum()
    frame.to_parquet(path := tmp_path / "rows.parquet")
    for data, rows in (path, 100), (pirls.Data(frame), None):
        assert_same_fit(
            pirls.glm(f"y ~ {term}", data, "poisson", missing="level", batch_rows=rows), fit
        )


def test_exposure_and_parameters_are_keywords(frame):
    frame["time (years)"] = frame.z
    expected = pirls.glm(
        "y ~ x", frame, pirls.Family("negative_binomial", theta=3), offset="log(z)"
    )
    for exposure in "time (years)", "2 * z / 2", frame.z, frame.z.tolist():
        fit = pirls.glm("y ~ x", frame, "negative_binomial", exposure=exposure, theta=3)
        assert_same_fit(fit, expected)
        assert_allclose(fit.predict(frame, exposure=1) * frame.z, expected.predict())
        assert_allclose(fit.margins(), expected.margins())
    X, given = fit.design(), {"family": "negative_binomial", "exposure": frame.z, "theta": 3}
    assert_same_fit(pirls.fit(X, frame.y, **given), expected)
    assert_allclose(pirls.fit_path(X, frame.y, lambdas=[0], **given).coef[0], expected.coef, 1e-6)
    assert_allclose(pirls.glm_many("y ~ x", frame, **given).coef[0], expected.coef, 1e-6)
    for keywords, message in [
        ({"exposure": "x"}, "negative"),
        ({"exposure": "z", "offset": "x"}, "both"),
        ({"exposure": "z", "link": "sqrt"}, "log link"),
        ({"power": 2}, "no parameter"),
    ]:
        with pytest.raises(pirls.Error, match=message):
            pirls.glm("y ~ x", frame, "poisson", **keywords)


def test_records_and_lazy_frames_are_data(frame):
    pl = pytest.importorskip("polars")
    frame = frame[["y", "x", "b"]]
    fit = pirls.glm("y ~ x + b", frame, "poisson")
    for data in frame.to_dict("records"), pl.from_pandas(frame).lazy():
        assert_same_fit(pirls.glm("y ~ x + b", data, "poisson"), fit)
        assert_allclose(fit.predict(data), fit.predict())
        assert_allclose(fit.score(data), fit.deviance / 400)
    assert np.isnan(fit.predict([{"x": 0, "b": "e"}, {"b": "e"}])).tolist() == [False, True]


def test_a_factor_has_a_row_for_each_level(frame):
    fit = pirls.glm("y ~ x + C(b, Treatment('s')) + C(a, Sum)", frame, "poisson", exposure="z")
    ratios = fit.term("C(b, Treatment('s'))", exponentiate=True, cov="HC1")
    table = fit.coef_table(exponentiate=True, cov="HC1")
    assert_allclose(table[["lower", "upper"]], np.exp(fit.conf_int(cov="HC1")))
    assert_allclose(ratios.drop("s").iloc[:, :4], table[["coef", "se", "lower", "upper"]][2:5])
    assert ratios.loc["s"].tolist()[:4] == [1, 0, 1, 1]
    assert_allclose(ratios.exposure, frame.z.groupby(frame.b).sum())
    summed = pickle.loads(pickle.dumps(fit)).term("C(a, Sum)")
    assert_allclose(summed.loc["high"][:2], [-fit.coef[5:].sum(), fit.cov()[5:, 5:].sum() ** 0.5])
    assert [axes.get_title() for axes in fit.plot_terms().axes[:2]] == [
        ratios.index.name,
        "C(a, Sum)",
    ]
    with pytest.raises(pirls.ArgumentError, match="no factor or smooth"):
        fit.term("x")


def test_bands_add_up_to_the_whole(frame):
    fit = pirls.glm("y ~ x", frame, "poisson", exposure="z", weights="k")
    bands = fit.calibration(bands=5)
    assert bands.expected.is_monotonic_increasing
    assert_allclose(bands.exposure, (frame.z * frame.k).sum() / 5, 0.03)
    assert_allclose(bands.exposure @ bands[["actual", "expected"]], frame.y @ frame.k)
    assert_allclose(fit.calibration(frame, bands=5), bands)
    assert_allclose(pirls.glm("y ~ c", frame, "poisson", exposure="z").calibration().ratio, [1, 1])
    assert_allclose(fit.plot_calibration(bands=5).axes[0].lines[0].get_ydata(), bands.expected)


def test_fits_stand_side_by_side(frame):
    fits = {
        "plain": pirls.glm("y ~ x", frame, "poisson"),
        "within": pirls.glm("y ~ x + z | b", frame, "poisson"),
    }
    table, errors = pirls.side_by_side(fits, groups="k"), fits["within"].coef_table(groups="k")
    assert [*table.index[:8]] == ["Intercept", "", "x", "", "z", "", "b", "Family"]
    assert [*table.within[2:4]] == [f"{errors.coef.x:#.4g}***", f"({errors.se.x:#.4g})"]
    assert table.loc[["b", "Observations"]].to_numpy().tolist() == [["", "yes"], ["400", "400"]]
    assert table.plain[["Link", "Std. errors"]].tolist() == ["log", "by k"]
    assert table.index[-1].endswith("*** p<0.001")


def test_a_plot_of_a_path_has_the_coefficients_that_are_never_zero(frame):
    path = pirls.glm_path("y ~ x + z", frame, "poisson", lambdas=[0.5, 0.001])
    assert (path.coef != 0)[:, 1:].tolist() == [[True, False], [True, True]]
    assert [line.get_label() for line in path.plot().axes[0].lines] == ["x", "z"]


def test_a_path_takes_words_splitters_and_ratios(frame):
    def path(**given):
        return pirls.glm_path("y ~ x + z + b", frame, "poisson", lambdas=[0.3, 0.1, 0.01], **given)

    splitter = model_selection.GroupKFold(4)
    best, lasso = path(folds=splitter, groups="k", l1_ratio=[0.1, 1]), path(folds="k")
    assert_allclose(best.alternatives[1].cv_deviance, lasso.cv_deviance)
    assert best.cv_deviance.min() == min(x.cv_deviance.min() for x in best.alternatives.values())
    assert_allclose(path(folds=[*splitter.split(frame, groups=frame.k)]).cv_se, lasso.cv_se)
    saved = pickle.loads(pickle.dumps(best))
    assert_allclose(saved.predict(frame, "1se"), best.predict(frame, best.index_1se))
    assert_allclose(saved.coef_table()["min"], best.coef[best.index_min])
    assert_allclose(saved.score(frame) * 400, best.deviance)
    assert f"L1 ratio: {best.l1_ratio:g}, the best of 0.1, 1" in repr(saved.summary())
    chosen = path(penalty_factor={"b": 0, "z": 0}, lower={"b": 0}).coef_table(0).coef
    assert chosen.z != 0
    assert (chosen[3:] >= 0).all()
    with pytest.raises(pirls.ArgumentError, match="each row once"):
        path(folds=model_selection.TimeSeriesSplit(3))
    with pytest.raises(pirls.ArgumentError, match="cross-validation"):
        path().predict(frame, "min")
