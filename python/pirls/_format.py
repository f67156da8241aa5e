"""The version that every pickle carries."""

from pirls import _core
from pirls._errors import ArgumentError

# Raise this when what is saved changes, and go on reading the earlier formats.
FORMAT = 2


def check_format(version: object) -> None:
    if version not in range(1, FORMAT + 1):
        raise ArgumentError(
            f"the pickle has format {version}, and pirls {_core.VERSION} reads up to format "
            f"{FORMAT}. Fix: upgrade pirls."
        )
