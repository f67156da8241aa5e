"""Summaries, plots and pickles."""

import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import run_python

import pirls

# The example in R's help for glm, from Dobson (1990).
DOBSON = pd.DataFrame(
    {
        "counts": [18, 17, 15, 20, 10, 20, 25, 13, 12],
        "outcome": list("123") * 3,
        "treatment": np.repeat(list("123"), 3),
    }
)


def test_the_summary_has_rs_numbers():
    text = str(pirls.glm("counts ~ outcome", DOBSON, "poisson").summary())
    assert (
        "             Estimate Std. Error z value Pr(>|z|)\n"
        "Intercept      3.0445     0.1260  24.165   <2e-16 ***\n"
        "outcome[T.2]  -0.4543     0.2022  -2.247   0.0246 *\n"
        "outcome[T.3]  -0.2930     0.1927  -1.520    0.128\n"
    ) in text
    assert "    Null deviance: 10.58145 on 8 degrees of freedom" in text
    assert "Residual deviance: 5.129141 on 6 degrees of freedom" in text
    assert "AIC: 52.76132" in text


def test_the_summary_tells_of_aliasing_penalties_and_theta(frame):
    with pytest.warns(pirls.AliasWarning):
        aliased = pirls.glm("y ~ x + {2 * x}", frame)
    assert re.search(r"1 aliased(.|\n)* NA +NA", str(aliased.summary()))
    assert "Effective degrees" in str(pirls.glm("y ~ x", frame, penalty=np.eye(2)).summary())
    assert "Theta: " in str(pirls.glm("{y * k} ~ x", frame, "negative_binomial").summary())


def test_html_escapes_names(frame):
    name = '<b onclick="x">&'
    data = frame.assign(**{name: frame.c.replace("q", "z</td><i>")})
    page = ElementTree.fromstring(pirls.glm(f"y ~ `{name}`", data).summary()._repr_html_())
    assert {node.tag for node in page.iter()}.isdisjoint({"b", "i"})
    assert f"{name}[T.z</td><i>]" in [cell.text for cell in page.iter("td")]


def test_results_are_copies(counts):
    fit = pirls.fit(*counts)
    fit.coef[:] = 0
    assert fit.coef.all()
    assert fit.names == ["x0", "x1", "x2", "x3"]
    assert fit.passes == sum(count for count, _ in fit.pass_times.values())


def test_a_penalty_gives_ridge_regression(counts):
    X, y = counts
    penalty = np.diag([0.0, 50, 50, 50])
    fit = pirls.fit(X, y, penalty=penalty)
    inverse = np.linalg.inv(X.T @ X + penalty)
    assert_allclose(fit.coef, inverse @ X.T @ y)
    assert_allclose(fit.cov(), fit.dispersion * inverse)
    assert_allclose(fit.predict(X, scale="link", se=True).se ** 2, np.diag(X @ fit.cov() @ X.T))


def test_the_plots_keep_and_label_an_outlier(frame):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    frame.loc["r77", "y"] = 60
    frame = frame.rename({"r77": "$_$"})
    figure = pirls.glm("y ~ x", frame, "poisson").plot(max_points=50)
    figure.canvas.draw()
    assert len(figure.axes) == 4
    for axes in figure.axes:
        assert "$_$" in [text.get_text() for text in axes.texts]
        assert 50 <= len(axes.collections[0].get_offsets()) <= 55
    pyplot.close(figure)


def fit_with_everything(frame):
    knots, outside = [0.0], frame.z.to_numpy()
    formula = "y ~ a * scale(x) + bs(x, knots=knots) + C(b, contr.sum) + np.sqrt(outside)"
    with pytest.warns(pirls.AliasWarning):
        fit = pirls.glm(formula, frame, "poisson", offset="log(k)", weights=frame.z)
    return fit, knots, frame.assign(outside=outside)[:5]


def test_a_pickle_holds_no_training_data(frame):
    small, large = (fit_with_everything(pd.concat([frame] * times))[0] for times in (1, 20))
    assert abs(len(pickle.dumps(large)) - len(pickle.dumps(small))) < 100
    assert b"r17" not in pickle.dumps(small)
    with pytest.raises(pirls.ArgumentError, match="training data"):
        pickle.loads(pickle.dumps(small)).residuals()


def test_a_pickle_predicts_in_another_process(frame, tmp_path):
    fit, knots, new = fit_with_everything(frame)
    knots[0] = 1.0
    (tmp_path / "fit").write_bytes(pickle.dumps((fit, new)))
    code = """
        import pickle, sys
        fit, new = pickle.load(open(sys.argv[1], "rb"))
        print(fit.predict(new).tolist(), fit.summary())
    """
    assert run_python(code, tmp_path / "fit") == f"{fit.predict(new).tolist()} {fit.summary()}"
    assert_allclose(fit.predict(new), fit.predict()[:5])


def test_an_array_fit_pickles(counts):
    fit = pirls.fit(*counts, pirls.Family("tweedie", power=1.3))
    copy = pickle.loads(pickle.dumps(fit))
    assert_array_equal(copy.predict(counts[0], se=True), fit.predict(se=True))
    assert copy.family.params == {"power": 1.3}


def test_a_newer_or_damaged_pickle_is_refused(counts):
    restore, (version, saved, *rest) = pirls.fit(*counts).__reduce__()
    with pytest.raises(pirls.ArgumentError, match="upgrade"):
        restore(version + 1, "a layout yet to come")
    with pytest.raises(pirls.Error, match="Fix: "):
        restore(version, saved[:-9], *rest)


def test_the_examples_in_the_manual_run(tmp_path, monkeypatch):
    for module in ("matplotlib", "sklearn", "statsmodels"):
        pytest.importorskip(module)
    page = Path(__file__).parents[2] / "docs" / "python.md"
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    names = {}
    for example in examples:
        if "import cupy" not in example:
            exec(compile(example, str(page), "exec"), names)
    assert names["fit"].outcome == "converged"
