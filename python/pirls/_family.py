"""Families: built in, or written by the caller as a log-likelihood, a deviance or C statements."""

import functools
import math
import reprlib
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from pirls import _core
from pirls._errors import ArgumentError, choose, listing, require
from pirls._format import FORMAT, check_format
from pirls._rows import Check, Report, Rows, Terms, stack_rows
from pirls._runtime import Lease


class Family:
    """A likelihood with its link. It never changes, so fits and threads can share one.

    Args:
        name: gaussian, binomial, poisson, gamma, inverse_gaussian, negative_binomial, tweedie,
            quasibinomial, quasipoisson, beta or student_t; multinomial or ordinal; tobit, weibull
            or lognormal; beta_binomial; or poisson or negative_binomial after zero_inflated_,
            hurdle_ or zero_truncated_.
        link: identity, log, logit, probit, cloglog, loglog, cauchit, inverse, inverse_squared,
            sqrt, or any other power of the mean, as in "power(1/3)". None means the usual one.
        params, **named: Fixed values of the parameters beside the mean, such as `theta`, `power`
            for tweedie, or `nu` and `sigma` for student_t. A fit estimates those left out.
    """

    def __init__(
        self,
        name: str,
        link: str | None = None,
        *,
        params: Mapping[str, float | None] | None = None,
        **named: float | None,
    ) -> None:
        require(isinstance(name, str), "name", name, 'that of a family, such as "poisson"')
        _check_link(link)
        self._open({"builtin": (name, link), "custom": None, "params": _params(params) | named})

    @classmethod
    def from_builtin(
        cls, name: str, link: str | None = None, *, spec_id: str | None = None, **params: float
    ) -> "Family":
        """A built-in family, generated and compiled as a custom one would be."""
        return cls._from(
            {"builtin": (name, link), "custom": {"spec_id": spec_id}, "params": params}
        )

    @classmethod
    def from_loglik(
        cls,
        loglik: str,
        predictors: Mapping[str, str],
        *,
        columns: Iterable[str] = (),
        mean: str | None = None,
        params: Mapping[str, float] | None = None,
        start: Mapping[str, float] | None = None,
    ) -> "Family":
        """A family from the log-likelihood of one row, which pirls differentiates.

        Args:
            loglik: In `y` and the names below. A fit multiplies it by the row's weight.
            predictors: Each unknown parameter with its link. The first takes a fit's formula, and
                the others its `formulas`; one without a formula is an estimated constant.
            columns: Further values that each row has. A fit's `columns` says where they are.
            mean: What `predict` gives, in the same names but `y`.
            params: Named values that are the same in every row.
            start: Values of predictors' parameters to start from, if pirls's own do not serve.
        """
        return cls._likelihood(params, predictors, columns, start, loglik=loglik, mean=mean)

    @classmethod
    def from_body(
        cls,
        body: str,
        *,
        predictors: Mapping[str, str] | None = None,
        columns: Iterable[str] = (),
        mean: str | None = None,
        params: Mapping[str, float] | None = None,
        start: str | Mapping[str, float] | None = None,
        loglik: str | None = None,
        estimate_dispersion: bool = False,
        eta_range: tuple[float, float] | None = None,
        spec_id: str | None = None,
    ) -> "Family":
        """A family from C statements under the row contract. They run with your privileges.

        With `predictors` the contract and the keywords are those of a likelihood, as in
        `from_loglik`. Without, they are those of `from_expressions`.
        """
        if (
            (loglik or estimate_dispersion or eta_range or spec_id)
            if predictors
            else columns or mean
        ):
            raise ArgumentError(
                "the keywords mix the two contracts of a body. Fix: give `columns` and `mean` with "
                "`predictors`, and `loglik`, `estimate_dispersion`, `eta_range` or `spec_id` "
                "without."
            )
        if predictors is not None:
            return cls._likelihood(params, predictors, columns, start, body=body, mean=mean)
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
        if (ends := spec.get("eta_range")) is not None:
            is_pair = (
                isinstance(ends, Iterable) and [isinstance(x, Real) for x in ends] == [True] * 2
            )
            require(is_pair, "eta_range", ends, "the lower and upper end, such as (0, math.inf)")
        return cls._from({"builtin": None, "custom": spec, "params": _params(params)})

    @classmethod
    def _likelihood(
        cls,
        params: Mapping[str, float] | None,
        predictors: Mapping[str, str],
        columns: Iterable[str],
        start: str | Mapping[str, float] | None,
        **spec: Any,
    ) -> "Family":
        if not isinstance(predictors, Mapping):
            raise ArgumentError(
                f"`predictors` is {reprlib.repr(predictors)}. "
                'Fix: map each name to its link, as in {"mu": "identity", "sigma": "log"}.'
            )
        start = {} if start is None else start
        if not isinstance(start, Mapping) or set(start) - set(predictors):
            raise ArgumentError(
                f"`start` is {reprlib.repr(start)}. Fix: map some of the predictors "
                f"({listing(list(predictors))}) to values of their parameters."
            )
        require(isinstance(columns, Iterable), "columns", columns, "a list of names")
        spec |= {
            "predictors": dict(predictors),
            "columns": (columns,) if isinstance(columns, str) else tuple(columns),
            "start": [_number(name, start.get(name)) for name in predictors],
        }
        return cls._custom(params, **spec)

    @functools.cached_property
    def _is_ordinary(self) -> bool:
        """Whether it has one predictor and reads no columns, unless a fit gives it more."""
        return not _core.needs_join(self._for_fit()._handle)

    def _for_fit(
        self, predictors: Iterable[str] = (), columns: Iterable[str] = (), classes: int = 0
    ) -> "Family":
        """A built-in in the form that has these further predictors, columns and classes.

        Every parameter that is not fixed is then a predictor. A custom family is as it is.
        """
        if self._state["custom"] is not None:
            return self
        unset = any(math.isnan(value) for name, value in self.params.items() if name != "theta")
        columns = tuple(columns)
        if not (unset or set(predictors) - set(self.predictors) or columns or classes):
            return self
        return _joint(self, columns, classes or max(self._handle.classes(), 0))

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
            typed = "predictors" in state["custom"]
            create = _core.likelihood_family if typed else _core.custom_family
            self._handle = create(params, **state["custom"])
            return
        name, link = state["builtin"]
        if "joint" in state or (params and _named(name, link)._handle.eta_count()):
            fixed = {key: value for key, value in params.items() if not math.isnan(value)}
            joint = state.get("joint", {})
            self._handle = _core.likelihood_family(fixed, builtin=name, link=link, **joint)
        else:
            self._handle = _core.builtin_family(name, link, params)
        if state["custom"] is not None:
            self._handle = _core.custom_family({}, builtin=self._handle, **state["custom"])

    def with_params(self, **params: float | None) -> "Family":
        """The same family at other parameter values. It compiles nothing anew."""
        self._check_names(params)
        return self._from(self._state | {"params": self._state["params"] | params})

    def _check_names(self, params: Mapping[str, Any]) -> None:
        own = [*self.params, *(list(self.predictors)[1:] if self._state["custom"] is None else ())]
        if unknown := [name for name in params if name not in own]:
            raise ArgumentError(
                f"the family has no parameter {listing(unknown)}. "
                f"Fix: {f'use its own, {listing(own)}' if own else 'leave it out'}."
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
    def predictors(self) -> dict[str, str]:
        """The link of each linear predictor, by the name of its parameter."""
        return self._handle.predictors()

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the values that a row has beside `y`."""
        return tuple(self._handle.columns())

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
        rows = stack_rows(self._handle, eta, y, weights)
        with Lease() as context:
            return Rows(*self._handle.rows(context, where, mode, rows))

    def terms(
        self,
        eta: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        columns: Mapping[str, ArrayLike] | None = None,
        backend: str = "cpu",
    ) -> Terms:
        """The same for a likelihood. `eta` has a column for each predictor."""
        where = choose("backend", backend, _core.BACKENDS)
        handle = self._for_fit(columns=columns or ())._handle
        rows = stack_rows(handle, eta, y, weights, columns)
        with Lease() as context:
            loglik, slopes, curvatures = handle.terms(context, where, rows)
        return Terms(loglik, slopes.T, curvatures.T)

    def validate(
        self,
        against: "str | Family | None" = None,
        *,
        eta: ArrayLike | None = None,
        y: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        columns: Mapping[str, ArrayLike] | None = None,
        backend: str = "auto",
    ) -> Report:
        """Check the derivatives, the row contract, and the GPU against the CPU if there is one.

        Args:
            against: A family that this one should equal.
            eta, y, weights, columns: Rows to check, in place of a grid that includes the tails.
            backend: "gpu" insists on a GPU, and "cpu" leaves it alone.
        """
        rows = None
        if eta is not None and y is not None:
            rows = stack_rows(self._handle, eta, y, weights, columns)
        elif eta is not None or y is not None or weights is not None or columns:
            raise ArgumentError("rows need both `eta` and `y`. Fix: give both, or neither.")
        other = None
        if against is not None:
            like, count = as_family(against), self._handle.eta_count()
            if count > 1 or self.columns:
                classes = count + 1 if like._handle.classes() == 0 else 0
                like = like._for_fit(["any"], self.columns, classes)
            other = like._handle
        where = choose("backend", backend, _core.BACKENDS)
        with Lease() as context:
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


def _params(params: Any) -> dict[str, Any]:
    is_mapping = params is None or hasattr(params, "keys")
    require(is_mapping, "params", params, "a dict of numbers by name")
    return {} if params is None else dict(params)


def _check_link(link: Any) -> None:
    require(isinstance(link, str | None), "link", link, 'its name, such as "log"')


_named = functools.lru_cache(maxsize=128)(Family)


@functools.lru_cache(maxsize=32)
def _joint(family: Family, columns: tuple[str, ...], classes: int) -> Family:
    return family._from(family._state | {"joint": {"columns": columns, "classes": classes}})


def as_family(family: str | Family, link: str | None = None) -> Family:
    _check_link(link)
    if isinstance(family, str):
        return _named(family, link)
    if not isinstance(family, Family):
        raise ArgumentError(
            f'`family` is {family!r:.60}. Fix: give a name, such as "poisson", or a pirls.Family.'
        )
    if link not in (None, family.link) and _named("gaussian", link).link != family.link:
        raise ArgumentError(
            f"`link` is {link!r}, but the Family has its own. Fix: give the link to pirls.Family."
        )
    return family
