AC_PREREQ([2.69])
AC_INIT([pirls], m4_esyscmd_s([sed -n 's/^#define PIRLS_VERSION "\(.*\)"/\1/p' include/pirls.h]))
AC_CONFIG_SRCDIR([include/pirls.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

dnl A search for libm would fail under -Werror, since the compiler knows its functions.
LIBS="-lm $LIBS"
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])
PKG_CHECK_MODULES([BLAS], [openblas lapacke])

AC_ARG_WITH([gsl],
  [AS_HELP_STRING([--without-gsl],
    [leave out p-values, intervals and the tests, and with them GSL, which is under the GPL])],
  [], [with_gsl=yes])
AS_IF([test "$with_gsl" != no], [
  PKG_CHECK_MODULES([GSL], [gsl])
  dnl gslcblas would silently take the place of OpenBLAS, at a twelfth of its speed.
  GSL_LIBS=`$PKG_CONFIG --libs --define-variable=GSL_CBLAS_LIB= gsl`
])
AM_CONDITIONAL([WITH_GSL], [test "$with_gsl" != no])

PKG_CHECK_MODULES([CHECK], [check], [have_check=yes],
  [have_check=no; AC_MSG_WARN([Check is missing, so the tests will not be built])])
AM_CONDITIONAL([WITH_TESTS], [test "$have_check" = yes && test "$with_gsl" != no])

AC_CONFIG_FILES([Makefile pirls.pc])
AC_OUTPUT
