"""What fits have worked out from the table of a `pirls.Data`, which later ones take as it is."""

import contextlib
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

from pirls import _core
from pirls._errors import OutOfMemoryError
from pirls._runtime import Handle, Lease, default_device

_MODELS = 8  # what is not a plain column goes once so many models have done without it

_Found = TypeVar("_Found")


class Store:
    """Values are the codes or numbers of a variable. Those that it `keeps` never change."""

    def __init__(self, backend: str) -> None:
        self.backend = backend
        self.device = default_device() if backend == "gpu" else None
        self._found: dict[Hashable, tuple[Any, float]] = {}  # each with the model that last used it
        self._models = 0
        self._kept: weakref.WeakKeyDictionary[Any, list[_core.Mirror] | None]
        self._kept = weakref.WeakKeyDictionary()
        self._latest: tuple[Hashable, Handle] = None, Handle()

    def get(self, key: Hashable, make: Callable[[], _Found], for_good: bool = False) -> _Found:
        known = self._found.get(key)
        found: _Found = known[0] if known else make()
        self._found[key] = found, float("inf") if for_good else self._models
        return found

    def discard(self, key: Hashable) -> None:
        self._found.pop(key, None)

    def keep(self, values: _Found) -> _Found:
        self._kept.setdefault(values, None)
        return values

    def keeps(self, *values: Any) -> bool:
        return all(each in self._kept for each in values)

    def mirrors(self, tensors: Mapping[Any, Iterable[Any]]) -> Callable[[], list[_core.Mirror]]:
        """Copies the arrays of some values to the device, and lists the copies while they last."""
        for values, arrays in tensors.items() if self.device is not None else ():
            if self.keeps(values) and self._kept[values] is None:
                with contextlib.suppress(OutOfMemoryError), Lease(self.device) as context:
                    self._kept[values] = [_core.Mirror(context, each) for each in arrays]
        owners, kept = [*map(weakref.ref, tensors)], self._kept
        return lambda: [m for each in owners if each() for m in kept.get(each()) or ()]

    def next_design(self, key: Hashable) -> Handle:
        """The handle for a model's design: the latest model's if they have one `key`."""
        self._models += 1
        for old, (_, used) in [*self._found.items()]:
            if used < self._models - _MODELS:
                self.discard(old)
        latest, handle = self._latest
        if key is None or key != latest:
            handle.is_lasting, handle.data = False, None
            self._latest = key, (handle := Handle(is_lasting=True))
        return handle
