"""The C library through ctypes, for timing it with nothing in between.

PIRLS_LIBRARY names libpirls.so; the default is the one under build/. Arrays are NumPy arrays or
PyTorch tensors, which are read where they lie.
"""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from ctypes import POINTER, byref, c_char, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

BACKENDS = ("auto", "cpu", "gpu", "reference")
TYPES = ("float64", "float32", "int64", "int32", "int16", "int8")
PASS_KINDS = ("all", "gram", "gradient", "ladder", "subsample", "other")


def structure(name: str, **fields: Any) -> Any:
    return type(name, (ctypes.Structure,), {"_fields_": list(fields.items())})


Error = structure(
    "Error", status=c_int, cause=c_int, row=c_int64, column=c_int64, message=c_char * 2048
)
Array = structure("Array", values=c_void_p, length=c_int64, type=c_int, memory=c_int)
Response = structure("Response", y=Array, weights=Array, offset=Array)
Factor = structure("Factor", codes=Array, levels=c_int64, reference=c_int64, first_code=c_int64)
# Options only ever grow, zero is the default of each, and the library accepts zeros past its own.
Options = structure("Options", size=c_size_t, backend=c_int, rest=c_char * 1012)
Spec = structure(
    "Spec",
    size=c_size_t,
    spec_id=c_char_p,
    builtin=c_void_p,
    body=c_char_p,
    mean=c_char_p,
    deviance=c_char_p,
    variance=c_char_p,
    param_count=c_int64,
    param_names=c_void_p,
    param_values=c_void_p,
    start=c_char_p,
    loglik=c_char_p,
    estimate_dispersion=c_int,
    eta_lower=c_double,
    eta_upper=c_double,
)
Likelihood = structure(
    "Likelihood", size=c_size_t, builtin=c_char_p, link=c_char_p, classes=c_int64, rest=c_char * 224
)
Predictor = structure("Predictor", design=c_void_p, offset=Array)


@functools.cache
def library() -> ctypes.CDLL:
    name = "libpirls.dylib" if sys.platform == "darwin" else "libpirls.so"
    built = Path(__file__).parents[1] / "build" / ".libs" / name
    return ctypes.CDLL(os.environ.get("PIRLS_LIBRARY", str(built)))


def call(name: str, *arguments: Any) -> None:
    """Calls a function that returns a status and takes an error last."""
    error = Error()
    if library()[f"pirls_{name}"](*arguments, byref(error)):
        raise RuntimeError(error.message.decode())


@functools.cache
def getter(name: str, result: Any) -> Any:
    function = library()[f"pirls_{name}"]
    function.restype = result
    return function


def array(values: Any) -> Any:
    """The pirls_array of a contiguous array or tensor, or an absent one for None."""
    if values is None:
        return Array()
    kind = TYPES.index(str(values.dtype).removeprefix("torch."))
    if isinstance(values, np.ndarray):
        return Array(values.ctypes.data, values.size, kind, 0)
    return Array(values.data_ptr(), values.numel(), kind, values.is_cuda)


class Handle:
    def __init__(self, noun: str, create: str, *arguments: Any) -> None:
        self._as_parameter_ = c_void_p()
        self.destroy = getter(f"{noun}_destroy", None)
        call(f"{noun}_{create}", *arguments, byref(self._as_parameter_))

    def __del__(self) -> None:
        self.destroy(self)


def builtin(name: str, link: str | None = None) -> Handle:
    return Handle("family", "create", name.encode(), link and link.encode())


def custom(**texts: str) -> Handle:
    """A family from members of pirls_spec: `body`, or `mean` and `deviance`, and so on."""
    spec = Spec(ctypes.sizeof(Spec), **{name: text.encode() for name, text in texts.items()})
    return Handle("family", "create_custom", byref(spec))


def likelihood(name: str, classes: int = 0) -> Handle:
    spec = Likelihood(ctypes.sizeof(Likelihood), name.encode(), None, classes)
    return Handle("family", "create_likelihood", byref(spec))


class Data(Handle):
    """A design, to which each method adds a block. It keeps their arrays alive."""

    def __init__(self, rows: int) -> None:
        super().__init__("data", "create", c_int64(rows))
        self.arrays: list[Any] = []

    def add(self, block: str, keep: Any, *arguments: Any) -> "Data":
        self.arrays.append(keep)
        call(f"data_add_{block}", self, *arguments)
        return self

    def intercept(self) -> "Data":
        return self.add("intercept", None)

    def matrix(self, X: Any) -> "Data":
        row_major = X.flags.c_contiguous if isinstance(X, np.ndarray) else X.is_contiguous()
        return self.add("matrix", X, array(X), c_int64(X.shape[1]), row_major, c_int64(0))

    def column(self, values: Any, scale: float = 1) -> "Data":
        return self.add("column", values, array(values), c_double(scale))

    def factor(self, codes: Any, levels: int, reference: int = 0) -> "Data":
        return self.add("factor", codes, byref(Factor(array(codes), levels, reference, 0)))

    def absorbed(self, codes: Any, levels: int) -> "Data":
        return self.add("absorbed", codes, byref(Factor(array(codes), levels, -1, 0)))


class Joined(Data):
    """The designs of all the family's predictors, with None for a constant."""

    def __init__(self, family: Handle, rows: int, designs: list[Data | None]) -> None:
        predictors = (Predictor * len(designs))(
            *(Predictor(d and d._as_parameter_) for d in designs)
        )
        Handle.__init__(self, "data", "join", family, c_int64(rows), predictors, None)
        self.arrays = designs


@dataclass
class Fit:
    coef: NDArray[np.float64]
    se: NDArray[np.float64]
    deviance: float
    outcome: str
    backend: str
    passes: dict[str, int]
    pass_seconds: dict[str, float]

    @property
    def tally(self) -> str:
        return " + ".join(
            f"{self.passes[kind]} {kind} ({1e3 * self.pass_seconds[kind]:.2f} ms)"
            for kind in PASS_KINDS[1:]
            if self.passes[kind]
        )

    @classmethod
    def read(cls, fit: Handle) -> "Fit":
        def vector(name: str) -> NDArray[np.float64]:
            shape = (getter("fit_columns", c_int64)(fit),)
            return np.ctypeslib.as_array(getter(name, POINTER(c_double))(fit), shape).copy()

        def by_kind(name: str, result: Any) -> dict[str, Any]:
            return {kind: getter(name, result)(fit, k) for k, kind in enumerate(PASS_KINDS)}

        return cls(
            vector("fit_coef"),
            vector("fit_se"),
            getter("fit_deviance", c_double)(fit),
            getter("outcome_name", c_char_p)(getter("fit_outcome", c_int)(fit)).decode(),
            BACKENDS[getter("fit_backend", c_int)(fit)],
            by_kind("fit_passes", c_int64),
            by_kind("fit_pass_seconds", c_double),
        )


class Context(Handle):
    def __init__(self, backend: str = "auto", threads: int = 0) -> None:
        super().__init__("context", "create")
        self.backend = BACKENDS.index(backend)
        call("context_set_threads", self, c_int64(threads))

    def start(self) -> None:
        call("context_probe", self, self.backend)

    def upload(self, data: Data) -> None:
        call("data_upload", self, data)

    def solve(self, data: Data, family: Handle, y: Any, *more: Any) -> Handle:
        """A fit with default options. After `y` may come weights, then an offset."""
        response = Response(*map(array, (y, *more)))
        options = Options(ctypes.sizeof(Options), self.backend)
        arguments = self, data, family, byref(response), byref(options)
        return Handle("fit", "create", *arguments)

    def fit(self, data: Data, family: Handle, y: Any, *more: Any) -> Fit:
        return Fit.read(self.solve(data, family, y, *more))

    def prepare(self, data: Data, family: Handle, y: Any) -> Callable[[], None]:
        """A function that makes that fit and discards it, with the least work done in Python."""
        create, destroy, fit = getter("fit_create", c_int), getter("fit_destroy", None), c_void_p()
        response, options = Response(array(y)), Options(ctypes.sizeof(Options), self.backend)
        arguments = self, data, family, byref(response), byref(options), byref(fit), None

        def run() -> None:
            if create(*arguments):
                raise RuntimeError("the fit failed")
            destroy(fit)

        return run


class Many(Handle):
    """Fits with default options to the responses of `models` models, one after another in `y`."""

    def __init__(self, context: Context, data: Data, family: Handle, y: Any, models: int) -> None:
        self._as_parameter_ = c_void_p()
        self.destroy = getter("many_destroy", None)
        response, options = Response(array(y)), Options(ctypes.sizeof(Options), context.backend)
        arguments = context, data, family, byref(response), c_int64(models), byref(options)
        call("fit_many", *arguments, byref(self._as_parameter_))

    def by_column(self, name: str, columns: int) -> NDArray[np.float64]:
        """`coef` or `se`, models by columns."""
        shape = getter("many_count", c_int64)(self), columns
        return np.ctypeslib.as_array(getter(f"many_{name}", POINTER(c_double))(self), shape).copy()
