"""The C core, through Cython."""

from pirls._core.binding import *  # noqa: F403
