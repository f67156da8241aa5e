"""Process-wide settings, the pool of contexts, and finding NVRTC."""

import functools
import os
from typing import NamedTuple

from pirls import _core
from pirls._errors import choose


class Settings(NamedTuple):
    """The arguments of `configure`."""

    threads: int | None = None
    device: int = 0
    cache: str | os.PathLike[str] | None = None


class _Pool:
    """Idle contexts by device. Each call takes its own, so calls never wait for one another."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.idle = {settings.device: [self.create(settings.device)]}

    def create(self, device: int) -> _core.Context:
        threads, _, cache = self.settings
        return _core.Context(threads or 0, device, None if cache is None else os.fspath(cache))


_pool = _Pool(Settings())


def configure(
    threads: int | None = None, device: int = 0, cache: str | os.PathLike[str] | None = None
) -> Settings:
    """Replace the settings of the process, and free the scratch memory that earlier calls kept.

    Args:
        threads: CPU threads for each fit. None means `PIRLS_THREADS`, or else every usable core.
            The count never changes a result.
        device: The CUDA device for data on the host. Device arrays are fitted where they are.
        cache: The folder for compiled code; "" keeps none. None means `PIRLS_CACHE_DIR`, or else
            `pirls` under the XDG cache folder.

    Returns:
        The settings before the call, which `configure(*previous)` restores.
    """
    global _pool
    previous, _pool = _pool.settings, _Pool(Settings(threads, device, cache))
    return previous


def default_device() -> int:
    return _pool.settings.device


def serial_context() -> _core.Context:
    """A context of the caller's own, with one thread."""
    return _Pool(_pool.settings._replace(threads=1)).create(default_device())


class Lease:
    """A context for the length of a `with` block."""

    __slots__ = ("_context", "_idle")

    def __init__(self, may_use_gpu: bool, device: int | None = None) -> None:
        if may_use_gpu:
            _find_nvrtc()
        pool = _pool
        device = pool.settings.device if device is None else device
        self._idle = pool.idle.setdefault(device, [])
        try:
            self._context = self._idle.pop()
        except IndexError:
            self._context = pool.create(device)

    def __enter__(self) -> _core.Context:
        return self._context

    def __exit__(self, *raised: object) -> None:
        self._idle.append(self._context)


@functools.cache
def _find_nvrtc() -> None:
    """Tell the core where cuda-pathfinder finds NVRTC. Failing that, it tries the usual places."""
    if os.environ.get("PIRLS_NVRTC"):
        return
    try:
        from cuda.pathfinder import load_nvidia_dynamic_lib

        path = load_nvidia_dynamic_lib("nvrtc").abs_path
    except (ImportError, RuntimeError):
        return
    if path:
        _core.set_nvrtc_path(path)


def probe(backend: str = "gpu") -> None:
    """Raise the error that says why `backend` cannot run, if it cannot. "gpu" starts CUDA."""
    with Lease(backend == "gpu") as context:
        context.probe(choose("backend", backend, _core.BACKENDS))
