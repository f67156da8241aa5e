"""Custom families at each level."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import POISSON, SCALED_POISSON_BODY, assert_same_fit

import pirls
from pirls import Family

LEVELS = {
    "builtin": lambda: Family.from_builtin("poisson"),
    "body": lambda: Family.from_body(SCALED_POISSON_BODY, params={"k": 1}),
    "expressions": lambda: Family.from_expressions(**POISSON),
}
BACKENDS = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("level", LEVELS)
def test_a_restated_family_gives_the_builtin_fit(counts, level, backend):
    fit = pirls.fit(*counts, LEVELS[level](), backend=backend)
    expected = pirls.fit(*counts, "poisson", backend="cpu")
    assert fit.backend == backend
    assert_same_fit(fit, expected)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(counts[0]), expected.predict())
    assert "Family: " in str(fit.summary())


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("level", LEVELS)
def test_rows(level, backend):
    eta, y = np.array([-1.0, 0.5, 2.0]), np.array([0, 3, 5])
    rows = LEVELS[level]().rows(eta, y, 2, backend=backend)
    mu = np.exp(eta)
    assert_allclose([rows.mu, rows.grad_eta, rows.w_hessian], [mu, 2 * (y - mu), 2 * mu])
    assert_allclose(rows.z_f, eta + y / mu - 1)
    assert_allclose(rows.dev[0], 4 * mu[0])
    assert_array_equal(rows.flags, 0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_validation_passes_a_right_family(backend):
    report = Family.from_expressions(**POISSON).validate(against="poisson", backend=backend)
    assert report.ok, report


def test_validation_names_a_planted_fault():
    body = SCALED_POISSON_BODY.replace("grad_eta = wp", "grad_eta = 2 * wp")
    report = Family.from_body(body, params={"k": 1}).validate(eta=[0, 1], y=3, backend="cpu")
    assert not report
    assert "grad_eta" in {check.field for check in report.checks if check.verdict == "failed"}
    assert "grad_eta" in str(report)


def test_new_parameter_values_need_no_compiler(counts, monkeypatch):
    family = LEVELS["body"]()
    intercept = pirls.fit(*counts, family, backend="cpu").coef[0]
    previous = pirls.configure(cache="")
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    try:
        for other in family.with_params(k=3), Family.from_body(family.body, params={"k": 3}):
            assert_allclose(pirls.fit(*counts, other, backend="cpu").coef[0], intercept - np.log(3))
        with pytest.raises(pirls.Error, match="compiler"):
            pirls.fit(*counts, Family.from_body(family.body + ";", params={"k": 1}), backend="cpu")
    finally:
        pirls.configure(*previous)
    assert family.params == {"k": 1}


def test_a_family_may_give_a_likelihood_and_a_dispersion(counts):
    loglik = "wp * (xlogy(y, mu) - mu - lgamma(y + 1))"
    full = Family.from_expressions(**POISSON, loglik=loglik, start="log(y + 0.5)")
    assert_allclose(pirls.fit(*counts, full).aic, pirls.fit(*counts, "poisson").aic)
    quasi = Family.from_expressions(**POISSON, estimate_dispersion=True)
    assert_same_fit(pirls.fit(*counts, quasi), pirls.fit(*counts, "quasipoisson"))


def test_the_generated_source_is_readable():
    family = Family.from_expressions(**POISSON, spec_id="mine")
    assert (family.spec_id, family.kernel_name) == ("mine", "pirls_row_jit_mine")
    assert "grad_eta" in family.body
    assert family.kernel_name in family.source("fisher")
    assert family.source("fisher") != family.source("observed")


def test_a_wrong_family_names_its_cause(counts):
    with pytest.raises(pirls.CompileError, match="nowhere"):
        Family.from_expressions("exp(nowhere)", POISSON["deviance"])
    with pytest.raises(pirls.CompileError, match="nowhere"):
        pirls.fit(*counts, Family.from_body(SCALED_POISSON_BODY.replace("k *", "nowhere *")))
    with pytest.raises(pirls.ArgumentError, match="NUL"):
        Family.from_body(SCALED_POISSON_BODY + "\0 more")
    with pytest.raises(pirls.ArgumentError, match="theta"):
        Family("poisson", theta=2)
    with pytest.raises(pirls.ArgumentError, match="'kay'"):
        LEVELS["body"]().with_params(kay=2)
    with pytest.raises(pirls.ArgumentError, match="shapes"):
        Family("poisson").rows([1, 2], [1, 2, 3])


def test_parameters_come_by_keyword_or_in_params():
    assert Family("tweedie", params={"power": 1.3}).params == Family("tweedie", power=1.3).params
