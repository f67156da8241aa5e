"""The version that every pickle carries."""

from pirls import _core
from pirls._errors import ArgumentError

# Raise this when what is saved changes, and go on reading the earlier formats.
FORMAT = 1


def check_format(version: object) -> None:
    if version != FORMAT:
        raise ArgumentError(
            f"the pickle has format {version}, and pirls {_core.VERSION} reads format {FORMAT}. "
            "Fix: upgrade pirls."
        )
