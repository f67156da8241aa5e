ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -I$(srcdir)/include -I$(srcdir)/src -I$(srcdir)/tests \
	$(BLAS_CFLAGS) $(GSL_CFLAGS) $(CHECK_CFLAGS)
AM_CFLAGS = -Wall -Wextra -fvisibility=hidden

include_HEADERS = include/pirls.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = pirls.pc

# The installed library wraps a convenience one, through which tests reach hidden functions.
lib_LTLIBRARIES = libpirls.la
libpirls_la_SOURCES =
libpirls_la_LIBADD = libcore.la
libpirls_la_LDFLAGS = -version-info 0:0:0

noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES = $(embedded)
nodist_libcore_la_SOURCES = embedded.c
libcore_la_LIBADD = $(GSL_LIBS) $(BLAS_LIBS)

# The files that src/embed.sh puts into the library.
embedded =
embedded.c: src/embed.sh $(embedded) $(srcdir)/src/families/*/*.h
	$(AM_V_GEN)$(SHELL) $(srcdir)/src/embed.sh >$@.tmp && mv $@.tmp $@

noinst_PROGRAMS =
EXTRA_PROGRAMS =
EXTRA_DIST = .ci .clang-format .clang-tidy .gitignore .lintr CHANGELOG.md LICENSE MANIFEST.in R \
	bench docs pyproject.toml python scripts setup.py src/embed.sh \
	src/simd/kernels/.clang-format src/simd/kernels/.clang-tidy src/families/distributions \
	src/families/links tests/bindings tests/fuzz tests/installed.py tests/manual.py
CLEANFILES = embedded.c $(EXTRA_PROGRAMS)

# Whole folders bring along what was built in them.
dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) \( -name __pycache__ -o -name '*.egg-info' \) -prune -exec rm -rf {} +
	rm -f $(distdir)/python/pirls/_core/*.so
	cd $(distdir)/R && ./cleanup

# Each folder of src uses only those below it, as .ci/lint checks.
include src/validation/files.am
include src/scale/files.am
include src/fit/files.am
include src/results/files.am
include src/pirls/files.am
include src/systems/files.am
include src/rows/files.am
include src/gpu/files.am
include src/cpu/files.am
include src/linalg/files.am
include src/simd/files.am
include src/pass/files.am
include src/jit/files.am
include src/families/files.am
include src/base/files.am
include examples/files.am
include tests/files.am
