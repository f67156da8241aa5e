import subprocess
import sys
import textwrap

from numpy.testing import assert_allclose

POISSON = {"mean": "exp(eta)", "deviance": "2 * (xlogy(y, y / mu) - y + mu)", "variance": "mu"}

# Poisson with the mean k exp(eta).
SCALED_POISSON_BODY = """
mu = k * exp(eta_c);
grad_eta = wp * (y_i - mu);
w_fisher = wp * mu;
w_hessian = w_fisher;
w_solver = w_fisher;
z_f = eta_c + (y_i - mu) / mu;
z_h = z_f;
dev = 2 * wp * ((y_i > 0 ? y_i * log(y_i / mu) : 0) - y_i + mu);
"""

# Of the fixture `outcomes`: a formula, a family and keywords.
JOINT_MODELS = {
    "multinomial": ("b ~ scale(x) + z", "multinomial", {"formulas": {"n": "c + offset(x)"}}),
    "ordinal": ("grade ~ b + z", "ordinal", {"weights": "k"}),
    "weibull": (
        "t ~ x + b",
        "weibull",
        {"formulas": {"sigma": "z + b"}, "columns": {"event": "flag"}},
    ),
}


def assert_same_fit(actual, expected):
    assert actual.outcome == expected.outcome
    assert_allclose(actual.coef, expected.coef, rtol=1e-8, atol=1e-10)
    assert_allclose(actual.se, expected.se, rtol=1e-8)
    assert_allclose(actual.deviance, expected.deviance, rtol=1e-10)


def run_python(code, *arguments, timeout=120, **options):
    """Run code in a fresh interpreter, and return what it prints."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()
