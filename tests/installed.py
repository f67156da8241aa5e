"""Fits with an installed pirls that has none of its extras, and no C compiler on the path."""

import importlib.resources
import math
import os
import sys

import numpy as np

import pirls

os.environ.update(PATH=os.path.dirname(sys.executable), CC="", PIRLS_CC="", PIRLS_CACHE_DIR="")

data = {"count": [1, 3, 5, 7], "group": ["a", "a", "b", "b"]}
fit = pirls.glm("count ~ group", data, family="poisson")
assert math.isclose(fit.coef[1], math.log(3)), fit.summary()
squares = pirls.Family.from_expressions(mean="eta", deviance="(y - mu) * (y - mu)", variance="1")
assert math.isclose(pirls.glm("count ~ group", data, family=squares).coef[1], 4)

# There are enough rows that pirls would compile the family if it could.
rng = np.random.default_rng(0)
X = rng.normal(size=(4_000_000, 2))
y = rng.poisson(np.exp(X @ [0.3, -0.2]))
counts = pirls.Family.from_expressions(
    mean="exp(eta)", deviance="2 * (xlogy(y, y / mu) - (y - mu))", variance="mu"
)
custom, built_in = (pirls.fit(X, y, family, backend="cpu") for family in (counts, "poisson"))
np.testing.assert_allclose(custom.coef, built_in.coef, rtol=1e-8)

assert (importlib.resources.files(pirls) / "py.typed").is_file()
print(f"pirls {pirls.__version__} fits from {pirls.__file__}")
