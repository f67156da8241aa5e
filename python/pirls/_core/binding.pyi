from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Response: TypeAlias = tuple[Tensor, Tensor | None, Tensor | None]

VERSION: str
MAX_WIDTH: int
SOLVERS: tuple[str, ...]
MAX_COLUMNS: int
MAX_SMOOTHS: int
MAX_LEVELS: int
MAX_FACTORS: int
MAX_WAYS: int
BACKENDS: tuple[str, ...]
CURVATURES: tuple[str, ...]
NULL_MODELS: tuple[str, ...]
CRITERIA: tuple[str, ...]
SANDWICHES: tuple[str, ...]
SCALES: tuple[str, ...]
DIAGNOSTICS: tuple[str, ...]
CUDA_DEVICE_TYPES: tuple[int, ...]

def set_nvrtc_finder(function: Callable[[int], str | None]) -> None: ...

class Tensor:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    device: int | None
    is_float: bool
    def __init__(self, capsule: object) -> None: ...
    def every(self, step: int) -> NDArray[Any]: ...
    def download(self) -> NDArray[Any]: ...

class Context:
    def __init__(
        self, threads: int, devices: list[int], cache: str | None, device_memory: int
    ) -> None: ...
    def probe(self, backend: int) -> None: ...
    def set_mirrors(self, mirrors: Sequence[Mirror]) -> None: ...

class StringTable:
    def __init__(self, starts: NDArray[np.int64], text: NDArray[np.uint8]) -> None: ...
    def find(
        self, context: Context, starts: NDArray[np.int64], text: NDArray[np.uint8]
    ) -> NDArray[np.int32]: ...

class Mirror:
    def __init__(self, context: Context, values: Tensor) -> None: ...

class Data:
    nbytes: int
    def __init__(self, rows: int) -> None: ...
    def add_intercept(self) -> None: ...
    def add_matrix(self, values: Tensor, row_major: bool, leading: int) -> None: ...
    def add_column(self, values: Tensor) -> None: ...
    def add_factors(
        self, factors: Sequence[tuple[Tensor, int, int, Tensor | None]], number: Tensor | None
    ) -> None: ...
    def add_random(self, codes: Tensor, levels: int, slope: Tensor | None) -> None: ...
    def add_absorbed(self, context: Context, codes: Tensor, levels: int) -> None: ...
    def add_absorbed_slope(self, codes: Tensor, levels: int, number: Tensor) -> None: ...
    def add_sparse(
        self, starts: Tensor, indices: Tensor, values: Tensor, columns: int, row_major: bool
    ) -> None: ...
    def join(
        self,
        family: Family,
        predictors: list[tuple[Data | None, Tensor | None]],
        columns: list[Tensor | None],
    ) -> None: ...
    def constants(self, context: Context) -> Floats: ...
    def upload(self, context: Context) -> None: ...

def needs_join(family: Family) -> bool: ...
def spread(context: Context, function: Callable[[int], None], tasks: int) -> None: ...
def spline_sums(context: Context, columns: list[Floats], margins: list[Any]) -> Floats: ...
def spline_rows(
    context: Context,
    columns: list[Floats],
    margins: list[Any],
    bands: Any,
    levels: NDArray[np.int32] | None,
    numbers: Floats | None,
) -> tuple[Floats, NDArray[np.int32], NDArray[Any]]: ...
def thread_count(context: Context) -> int: ...
def digests(context: Context, columns: list[NDArray[Any]]) -> list[int]: ...
def continue_digest(before: int, words: NDArray[np.uint64]) -> int: ...
def gaps(context: Context, columns: list[NDArray[Any]]) -> Mask | None: ...
def without(context: Context, columns: list[NDArray[Any]], gaps: Mask) -> list[NDArray[Any]]: ...
def extent(context: Context, column: NDArray[Any]) -> tuple[int, int]: ...
def occurring(context: Context, column: NDArray[Any], low: int, count: int) -> Mask: ...
def ranked(
    context: Context, column: NDArray[Any], low: int, ranks: NDArray[np.int32], dtype: Any
) -> NDArray[Any]: ...
def holds_only_text(context: Context, objects: NDArray[Any], missing: object) -> bool: ...
def number_objects(objects: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any]]: ...

class Family:
    def describe(self) -> dict[str, str]: ...
    def params(self) -> dict[str, float]: ...
    def predictors(self) -> dict[str, str]: ...
    def columns(self) -> dict[str, bool]: ...
    def classes(self) -> int: ...
    def eta_count(self) -> int: ...
    def terms(
        self, context: Context, backend: int, rows: Floats
    ) -> tuple[Floats, Floats, Floats]: ...
    def mean_range(self) -> tuple[float, float]: ...
    def takes_trials(self) -> bool: ...
    def trials_term(self, y: Floats, weights: Floats, trials: Floats) -> float: ...
    def source(self, curvature: int) -> str: ...
    def rows(
        self, context: Context, backend: int, curvature: int, rows: Floats
    ) -> tuple[Any, ...]: ...
    def validate(
        self, context: Context, backend: int, against: Family | None, rows: Floats | None
    ) -> tuple[bool, str, list[tuple[Any, ...]]]: ...

def from_counts(
    successes: Floats, failures: Floats, repeats: Floats | None = None
) -> tuple[Floats, Floats, Floats]: ...
def builtin_family(name: str, link: str | None, params: dict[str, float]) -> Family: ...
def likelihood_family(
    params: dict[str, float],
    *,
    builtin: str | None = None,
    link: str | None = None,
    classes: int = 0,
    loglik: str | None = None,
    body: str | None = None,
    predictors: dict[str, str] | None = None,
    start: list[float] | None = None,
    mean: str | None = None,
    columns: tuple[str, ...] = (),
) -> Family: ...
def custom_family(
    params: dict[str, float],
    *,
    builtin: Family | None = None,
    body: str | None = None,
    mean: str | None = None,
    deviance: str | None = None,
    variance: str | None = None,
    start: str | None = None,
    loglik: str | None = None,
    estimate_dispersion: bool = False,
    eta_range: tuple[float, float] | None = None,
    spec_id: str | None = None,
) -> Family: ...

class Solution:
    backend: str

class Options:
    def __init__(
        self,
        backend: int,
        *,
        curvature: int = 0,
        null_model: int = 0,
        max_iterations: int = 0,
        tolerance: float = 0,
        start: Tensor | None = None,
        penalty: Tensor | None = None,
        penalty_columns: Tensor | None = None,
        diagonal_penalty: Tensor | None = None,
        smooths: Sequence[tuple[Tensor, int]] = (),
        select: int = 0,
        counts_selection: bool = False,
        firth: bool = False,
        lower: Tensor | None = None,
        upper: Tensor | None = None,
        trials: Tensor | None = None,
        trials_term: float = 0,
        method: int = 0,
        progress: Callable[[int, int, float], object] | None = None,
    ) -> None: ...

def solve(
    context: Context, data: Data, family: Family, response: Response, options: Options
) -> Solution: ...
def solve_source(
    context: Context,
    rewind: Callable[[], Iterable[tuple[Data, Response, Tensor | None]]],
    family: Family,
    options: Options,
) -> Solution: ...
def solve_parts(
    context: Context,
    count: int,
    ask: Callable[[bytes], Iterable[bytes]],
    family: Family,
    options: Options,
) -> Solution: ...
def load(saved: bytes) -> Solution: ...

class Part:
    def __init__(
        self,
        context: Context,
        data: Data | None,
        family: Family,
        response: Response | None,
        backend: int,
        clusters: Tensor | None = None,
    ) -> None: ...
    def serve(self, request: bytes) -> bytes: ...

class Sandwich:
    adjusted: dict[str, Any]
    matrix: Floats
    def __init__(
        self, fit: Fit, family: Family, kind: int, columns: NDArray[np.int64], finite: bool = False
    ) -> None: ...
    def from_data(
        self,
        context: Context,
        data: Data,
        backend: int,
        response: Response,
        ways: list[Tensor],
        adjustment: int,
    ) -> None: ...
    def by_terms(self, ways: int, adjustment: int, write: Callable[[int], None]) -> None: ...
    def from_source(
        self,
        context: Context,
        rewind: Callable[[], Iterable[tuple[Data, Response, Tensor | None]]],
        backend: int,
    ) -> None: ...
    def from_parts(
        self, context: Context, count: int, ask: Callable[[bytes], Iterable[bytes]]
    ) -> None: ...

class Fit:
    def __init__(self, solution: Solution) -> None: ...
    @property
    def coef(self) -> Floats: ...
    @property
    def se(self) -> Floats: ...
    @property
    def flagged_rows(self) -> NDArray[np.int64]: ...
    @property
    def outcome(self) -> str: ...
    @property
    def advice(self) -> str: ...
    @property
    def backend(self) -> str: ...
    @property
    def backend_reason(self) -> str: ...
    @property
    def cov_curvature(self) -> str: ...
    @property
    def passes(self) -> int: ...
    @property
    def pass_times(self) -> dict[str, tuple[int, float]]: ...
    @property
    def deviance(self) -> float: ...
    @property
    def objective(self) -> float: ...
    @property
    def null_deviance(self) -> float: ...
    @property
    def dispersion(self) -> float: ...
    @property
    def pearson_dispersion(self) -> float: ...
    @property
    def loglik(self) -> float: ...
    @property
    def aic(self) -> float: ...
    @property
    def bic(self) -> float: ...
    @property
    def df_loglik(self) -> float: ...
    @property
    def theta(self) -> float: ...
    @property
    def theta_se(self) -> float: ...
    @property
    def observations(self) -> int: ...
    @property
    def rank(self) -> int: ...
    @property
    def edf(self) -> float: ...
    @property
    def df_residual(self) -> float: ...
    @property
    def df_null(self) -> float: ...
    @property
    def df_test(self) -> float: ...
    @property
    def iterations(self) -> int: ...
    @property
    def smoothing(self) -> Floats: ...
    @property
    def criterion(self) -> float: ...
    @property
    def column_edf(self) -> Floats: ...
    @property
    def at_bound(self) -> NDArray[np.int64]: ...
    def _mixture(self) -> dict[str, Any]: ...
    def _sd_interval(self, term: int, reach: float) -> tuple[float, float]: ...
    def _modes(self, term: int) -> tuple[Floats, Floats]: ...
    def _absorption(self) -> dict[str, Any]: ...
    def _effects(self, factor: int) -> Floats: ...
    def _test_smooths(self, terms: list[Any]) -> Floats: ...
    def _tied(self) -> Mask: ...
    def _check_rows(
        self, context: Context, data: Data, family: Family, backend: int, response: Response
    ) -> None: ...
    @property
    def eliminated(self) -> range: ...
    def _check_covariance(self, columns: NDArray[np.int64]) -> None: ...
    def _covariance(self, columns: NDArray[np.int64]) -> Floats: ...
    @property
    def solver(self) -> str: ...
    def _solve_covariance(
        self,
        context: Context,
        data: Data,
        family: Family,
        backend: int,
        response: Response,
        columns: NDArray[np.int64],
    ) -> Floats: ...
    def _solve_edf(
        self, context: Context, data: Data, family: Family, backend: int, response: Response
    ) -> None: ...
    def _save(self) -> bytes: ...
    def _predict(
        self,
        context: Context,
        data: Data,
        family: Family,
        backend: int,
        offset: Tensor | None,
        scale: int,
        with_se: bool,
        predictor: int = -1,
        covariance: Tensor | None = None,
    ) -> tuple[Floats, Mask]: ...
    def _predict_random(
        self,
        context: Context,
        trained: Data,
        response: Response,
        data: Data,
        family: Family,
        offset: Tensor | None,
        scale: int,
    ) -> tuple[Floats, Mask]: ...
    def _quantile_residuals(
        self,
        context: Context,
        data: Data,
        family: Family,
        backend: int,
        response: Response,
        seed: int,
    ) -> Floats: ...
    def _diagnose(
        self,
        context: Context,
        data: Data,
        family: Family,
        backend: int,
        response: Response,
        what: int,
    ) -> Floats: ...

def compare(smaller: Fit, larger: Fit) -> tuple[float, float]: ...
def compare_nested(
    context: Context,
    smaller: tuple[Fit, Data, Response],
    larger: tuple[Fit, Data, Response],
    family: Family,
    backend: int,
) -> tuple[float, float]: ...
def solve_path(
    context: Context, data: Data, family: Family, response: Response, backend: int, **options: Any
) -> dict[str, Any]: ...
def solve_many(
    context: Context, data: Data, family: Family, response: Response, backend: int, **options: Any
) -> dict[str, Any]: ...
def predict(
    context: Context,
    data: Data,
    family: Family,
    backend: int,
    coef: Tensor,
    offset: Tensor | None,
    scale: int,
    out: Floats,
) -> None: ...
def predict_limits(
    context: Context,
    data: Data,
    family: Family,
    backend: int,
    limits: Tensor,
    offset: Tensor | None,
    scale: int,
    out: Floats,
) -> Mask: ...
def combine(
    fit: Fit, columns: NDArray[np.int64], matrix: Tensor, covariance: Tensor | None
) -> Floats: ...
def wald(
    fit: Fit,
    columns: NDArray[np.int64],
    matrix: Tensor | None,
    covariance: Tensor | None,
    values: Tensor | None,
) -> tuple[float, float]: ...
def total(
    context: Context,
    fit: Fit,
    data: Data,
    family: Family,
    response: tuple[Tensor | None, ...],
    predictor: int,
    scale: int,
) -> Floats: ...
def deviances(
    context: Context, fit: Fit, data: Data, family: Family, backend: int, response: Response
) -> Floats: ...
def deviances_of(
    context: Context, family: Family, response: Response, predictions: Floats
) -> Floats: ...
def dense_matrix(data: Data) -> Floats: ...
def entries(data: Data) -> tuple[Floats, NDArray[np.int64]]: ...

class Refit:
    def __init__(
        self,
        context: Context,
        fit: Fit,
        family: Family,
        options: Options,
        data: Data | None,
        response: Any,
        solve: Callable[[Options], Solution],
    ) -> None: ...
    def drop(self, starts: NDArray[np.int64], columns: NDArray[np.int64]) -> Floats: ...
    def profile(self, columns: NDArray[np.int64], z: Floats) -> Floats: ...
