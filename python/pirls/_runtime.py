"""Process-wide settings, the pool of contexts, and finding NVRTC."""

import functools
import math
import os
import weakref
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from pirls import _core
from pirls._errors import ArgumentError, choose, require


class Settings(NamedTuple):
    """The arguments of `configure`."""

    threads: int | None = None
    device: int | Sequence[int] = 0
    cache: str | os.PathLike[str] | None = None
    device_memory: float | None = None


class Handle:
    """Where the core's handle of a design stays between calls, with its copy on a device."""

    def __init__(self, is_lasting: bool = False) -> None:
        self.is_lasting = is_lasting  # a `pirls.Data` has it, so any call may leave it here
        self.data: _core.Data | None = None

    def make_room(self) -> None:
        """Let go of the design that a fit left on the device, unless it is this one."""
        if (latest := _pool.latest()) is not None and latest is not self:
            latest.data = None

    def stay(self, data: _core.Data) -> None:
        self.make_room()
        self.data, _pool.latest = data, weakref.ref(self)


class _Pool:
    """Idle contexts by first device. Each call takes its own, so calls never wait for another."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        threads, _, cache, limit = settings
        require(isinstance(threads, Integral | None), "threads", threads, "a whole number, or None")
        require(isinstance(cache, str | os.PathLike | None), "cache", cache, "a folder, or None")
        if limit is not None and not (isinstance(limit, Real) and limit > 0):
            raise ArgumentError(
                f"`device_memory` is {limit!r}. Fix: give a positive number of bytes, or None."
            )
        self.limit = math.ceil(min(limit or 0, 2**62))
        self.devices = np.ravel(settings.device).tolist()
        if not all(isinstance(device, int) for device in self.devices):
            raise ArgumentError(
                f"`device` is {settings.device!r}. Fix: give a CUDA ordinal, or a list of them."
            )
        self.latest: Callable[[], Handle | None] = lambda: None
        first = self.create(self.devices)
        self.idle = {self.devices[0]: [first]}

    def create(self, devices: list[int]) -> _core.Context:
        cache = self.settings.cache
        folder = None if cache is None else os.fspath(cache)
        return _core.Context(self.settings.threads or 0, devices, folder, self.limit)


_pool = _Pool(Settings())


def configure(
    threads: int | None = None,
    device: int | Sequence[int] = 0,
    cache: str | os.PathLike[str] | None = None,
    device_memory: float | None = None,
) -> Settings:
    """Replace the settings of the process, and free the scratch memory that earlier calls kept.

    Args:
        threads: CPU threads for each fit. None means `PIRLS_THREADS`, or else every usable core.
            The count never changes a result.
        device: The CUDA device for data on the host, or several, which share out the rows. Device
            arrays are fitted where they are.
        cache: The folder for compiled code; "" keeps none. None means `PIRLS_CACHE_DIR`, or else
            `pirls` under the XDG cache folder.
        device_memory: The most bytes that the data of a fit may take on each device. Rows that do
            not fit are streamed. None means what is free.

    Returns:
        The settings before the call, which `configure(*previous)` restores.
    """
    global _pool
    Handle().make_room()
    previous, _pool = _pool.settings, _Pool(Settings(threads, device, cache, device_memory))
    return previous


def default_device() -> int:
    return int(_pool.devices[0])


def serial_context() -> _core.Context:
    """A context of the caller's own, with one thread."""
    return _Pool(_pool.settings._replace(threads=1)).create(_pool.devices)


class Lease:
    """A context for the length of a `with` block."""

    __slots__ = ("_context", "_idle")

    def __init__(self, device: int | None = None) -> None:
        pool = _pool
        device = pool.devices[0] if device is None else device
        self._idle = pool.idle.setdefault(device, [])
        try:
            self._context = self._idle.pop()
        except IndexError:
            self._context = pool.create(pool.devices if device == pool.devices[0] else [device])

    def __enter__(self) -> _core.Context:
        return self._context

    def __exit__(self, *raised: object) -> None:
        self._idle.append(self._context)


@functools.cache
def _find_nvrtc(release: int) -> str | None:
    """An NVRTC for a driver of that release of CUDA. Failing this, the core tries the usual places.

    cuda-pathfinder takes the newest that is installed, whose code an older driver cannot run.
    """
    if os.environ.get("PIRLS_NVRTC"):
        return None
    from importlib import metadata

    for wheel in metadata.distributions(name=f"nvidia-cuda-nvrtc-cu{release}"):
        for file in wheel.files or ():
            if file.name == f"libnvrtc.so.{release}":
                return str(file.locate())
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        path: str | None = load_nvidia_dynamic_lib("nvrtc").abs_path
    except (ImportError, RuntimeError):
        return None
    return path


_core.set_nvrtc_finder(_find_nvrtc)


def probe(backend: str = "gpu") -> None:
    """Raise the error that says why `backend` cannot run, if it cannot. "gpu" starts CUDA."""
    with Lease() as context:
        context.probe(choose("backend", backend, _core.BACKENDS))
