"""Families: built in, or written by the caller as C statements or as expressions."""

import functools
import math
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pirls import _core
from pirls._data.arrays import host_array
from pirls._errors import ArgumentError, choose, listing
from pirls._format import FORMAT, check_format
from pirls._runtime import Lease


class Rows(NamedTuple):
    """The outputs of the row contract, one value a row."""

    mu: NDArray[np.float64]
    grad_eta: NDArray[np.float64]
    w_fisher: NDArray[np.float64]
    w_hessian: NDArray[np.float64]
    w_solver: NDArray[np.float64]
    z_f: NDArray[np.float64]
    z_h: NDArray[np.float64]
    dev: NDArray[np.float64]
    flags: NDArray[np.uint32]


class Check(NamedTuple):
    """One comparison of a validation, at the row and field where it did worst."""

    name: str
    verdict: str  # passed, failed or skipped
    field: str
    row: int
    eta: float
    y: float
    weight: float
    value: float
    expected: float
    discrepancy: float
    tolerance: float
    message: str


@dataclass(frozen=True, repr=False)
class Report:
    """The result of `Family.validate`. It is true if no check failed, and prints a line a check."""

    ok: bool
    text: str
    checks: tuple[Check, ...]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.text.rstrip()


class Family:
    """A likelihood with its link. It never changes, so fits and threads can share one.

    Args:
        name: gaussian, binomial, poisson, gamma, inverse_gaussian, negative_binomial, tweedie,
            quasibinomial, quasipoisson, beta or student_t.
        link: identity, log, logit, probit, cloglog, loglog, cauchit, inverse, inverse_squared,
            sqrt, or any other power of the mean, as in "power(1/3)". None means the usual one.
        params, **named: `theta` for negative_binomial and beta, which a fit estimates if it is
            left out; `power` for tweedie; `nu` and `sigma` for student_t.
    """

    def __init__(
        self,
        name: str,
        link: str | None = None,
        *,
        params: Mapping[str, float | None] | None = None,
        **named: float | None,
    ) -> None:
        self._open({"builtin": (name, link), "custom": None, "params": {**(params or {}), **named}})

    @classmethod
    def from_builtin(
        cls, name: str, link: str | None = None, *, spec_id: str | None = None, **params: float
    ) -> "Family":
        """A built-in family, generated and compiled as a custom one would be."""
        return cls._from(
            {"builtin": (name, link), "custom": {"spec_id": spec_id}, "params": params}
        )

    @classmethod
    def from_body(
        cls,
        body: str,
        *,
        params: Mapping[str, float] | None = None,
        start: str | None = None,
        loglik: str | None = None,
        estimate_dispersion: bool = False,
        eta_range: tuple[float, float] | None = None,
        spec_id: str | None = None,
    ) -> "Family":
        """A family from C statements under the row contract. They run with your privileges.

        The keywords are those of `from_expressions`.
        """
        return cls._custom(
            params, body=body, start=start, loglik=loglik,
            estimate_dispersion=estimate_dispersion, eta_range=eta_range, spec_id=spec_id,
        )  # fmt: skip

    @classmethod
    def from_expressions(
        cls,
        mean: str,
        deviance: str,
        variance: str | None = None,
        *,
        params: Mapping[str, float] | None = None,
        start: str | None = None,
        loglik: str | None = None,
        estimate_dispersion: bool = False,
        eta_range: tuple[float, float] | None = None,
        spec_id: str | None = None,
    ) -> "Family":
        """A family from expressions, which pirls differentiates.

        Args:
            mean: In `eta`.
            deviance: The unit deviance or -2 log-likelihood, in `y` and `mu` or `eta`. A term in
                `y` alone changes nothing.
            variance: In `mu`. Without it, standard errors use the observed curvature.
            params: Named values that the expressions may use.
            start: The eta that a row starts from, in `y` and `wp`.
            loglik: A row's whole log-likelihood, in `y`, `mu`, `eta`, `wp` and `dispersion`.
            estimate_dispersion: Whether to estimate the dispersion, or fix it at 1.
            eta_range: The open interval of valid eta.
            spec_id: Names the generated kernel.
        """
        return cls._custom(
            params, mean=mean, deviance=deviance, variance=variance, start=start, loglik=loglik,
            estimate_dispersion=estimate_dispersion, eta_range=eta_range, spec_id=spec_id,
        )  # fmt: skip

    @classmethod
    def _custom(cls, params: Mapping[str, float] | None, **spec: Any) -> "Family":
        return cls._from({"builtin": None, "custom": spec, "params": params or {}})

    @classmethod
    def _from(cls, state: dict[str, Any]) -> "Family":
        family = cls.__new__(cls)
        family._open(state)
        return family

    def __getstate__(self) -> tuple[Any, ...]:
        return FORMAT, self._state

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        check_format(saved[0])
        self._open(saved[1])

    def _open(self, state: dict[str, Any]) -> None:
        """`state` is the caller's arguments, by their public names."""
        params = {name: _number(name, value) for name, value in state["params"].items()}
        self._state: dict[str, Any] = state | {"params": params}
        if state["builtin"] is None:
            self._handle = _core.custom_family(params, **state["custom"])
            return
        name, link = state["builtin"]
        self._handle = _core.builtin_family(name, link, params)
        if state["custom"] is not None:
            self._handle = _core.custom_family({}, builtin=self._handle, **state["custom"])

    def with_params(self, **params: float | None) -> "Family":
        """The same family at other parameter values. It compiles nothing anew."""
        self._check_names(params)
        return self._from(self._state | {"params": self._state["params"] | params})

    def _check_names(self, params: Mapping[str, Any]) -> None:
        if unknown := [name for name in params if name not in self.params]:
            raise ArgumentError(
                f"the family has no parameter {listing(unknown)}. "
                f"Fix: use its own ({listing(list(self.params)) or 'it has none'})."
            )

    @property
    def name(self) -> str:
        """The built-in name, or "custom"."""
        return self._handle.describe()["name"]

    @property
    def link(self) -> str:
        """The built-in link, or "custom"."""
        return self._handle.describe()["link"]

    @property
    def params(self) -> dict[str, float]:
        """The parameters, with NaN for one that is not set."""
        return self._handle.params()

    @property
    def spec_id(self) -> str:
        return self._handle.describe()["spec_id"]

    @property
    def body(self) -> str:
        """The statements that run for each row, as given or as generated."""
        return self._handle.describe()["body"]

    @property
    def kernel_name(self) -> str:
        return self._handle.describe()["kernel_name"]

    def source(self, curvature: str = "observed") -> str:
        """The whole CUDA source of the row kernel."""
        return self._handle.source(choose("curvature", curvature, _core.CURVATURES))

    def rows(
        self,
        eta: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        curvature: str = "observed",
        backend: str = "cpu",
    ) -> Rows:
        """Run the row kernel on host arrays, which are broadcast against one another."""
        where = choose("backend", backend, _core.BACKENDS)
        mode = choose("curvature", curvature, _core.CURVATURES)
        with Lease(backend in ("auto", "gpu")) as context:
            return Rows(*self._handle.rows(context, where, mode, _stack(eta, y, weights)))

    def validate(
        self,
        against: "str | Family | None" = None,
        *,
        eta: ArrayLike | None = None,
        y: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        backend: str = "auto",
    ) -> Report:
        """Check the derivatives, the row contract, and the GPU against the CPU if there is one.

        Args:
            against: A family that this one should equal.
            eta, y, weights: Rows to check, in place of a grid that includes the tails.
            backend: "gpu" insists on a GPU, and "cpu" leaves it alone.
        """
        rows = None
        if eta is not None and y is not None:
            rows = _stack(eta, y, weights)
        elif eta is not None or y is not None or weights is not None:
            raise ArgumentError("rows need both `eta` and `y`. Fix: give both, or neither.")
        other = None if against is None else as_family(against)._handle
        where = choose("backend", backend, _core.BACKENDS)
        with Lease(backend in ("auto", "gpu")) as context:
            ok, text, checks = self._handle.validate(context, where, other, rows)
        return Report(ok, text, tuple(Check(*fields) for fields in checks))

    def __repr__(self) -> str:
        params = "".join(f", {k}={v:g}" for k, v in self.params.items() if not math.isnan(v))
        if self._state["custom"] is None:
            return f"Family({self.name!r}, link={self.link!r}{params})"
        return f"<pirls.Family {self.spec_id}{params}>"


def _number(name: str, value: Any) -> float:
    try:
        return math.nan if value is None else float(value)
    except (TypeError, ValueError):
        raise ArgumentError(
            f"the parameter `{name}` is {reprlib.repr(value)}. Fix: give one number; "
            "a parameter is the same in every row."
        ) from None


def _stack(eta: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> NDArray[np.float64]:
    given = {"eta": eta, "y": y, "weights": 1.0 if weights is None else weights}
    arrays = [np.atleast_1d(host_array(values, name)) for name, values in given.items()]
    if any(array.ndim > 1 for array in arrays) or len({len(each) for each in arrays} - {1}) > 1:
        raise ArgumentError(
            f"`eta`, `y` and `weights` have the shapes {listing([each.shape for each in arrays])}. "
            "Fix: give vectors of one length, or scalars."
        )
    return np.array(np.broadcast_arrays(*arrays), np.float64)


_named = functools.lru_cache(maxsize=128)(Family)


def as_family(family: str | Family, link: str | None = None) -> Family:
    if isinstance(family, str):
        return _named(family, link)
    if not isinstance(family, Family):
        raise ArgumentError(
            f"`family` is a {type(family).__name__}. Fix: give a name or a pirls.Family."
        )
    if link not in (None, family.link) and _named("gaussian", link).link != family.link:
        raise ArgumentError(
            f"`link` is {link!r}, but the Family has its own. Fix: give the link to pirls.Family."
        )
    return family
