AC_PREREQ([2.69])
AC_INIT([sherd], [0.1.0])
AC_CONFIG_SRCDIR([lib/sherd.h])
AC_CONFIG_AUX_DIR([tools/build-aux])
AC_CONFIG_MACRO_DIRS([tools/build-aux])
AM_INIT_AUTOMAKE([foreign subdir-objects no-dist-gzip dist-xz -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_MSG_CHECKING([whether $CC is GCC 16 or Clang 22, or later])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if __GNUC__ < 16 && __clang_major__ < 22
#error too old
#endif
]])], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])
	AC_MSG_ERROR([sherd is C23, and needs GCC 16 or Clang 22 (CC=... names the compiler)])])
AM_PROG_AR
AC_SUBST([ARFLAGS], [cr])
LT_INIT
AM_CONDITIONAL([STATIC], [test "x$enable_static" = xyes])
AC_CHECK_TOOL([OBJCOPY], [objcopy], [objcopy])

AM_CONDITIONAL([CROSS_COMPILING], [test "x$cross_compiling" = xyes])

SHERD_REQUIRES="lmdb liblz4 libxxhash >= 0.8.0 libisal libzstd libpcre2-8"
AC_SUBST([SHERD_REQUIRES])
PKG_CHECK_MODULES([DEPENDENCIES], [$SHERD_REQUIRES])
PKG_CHECK_MODULES([JANSSON], [jansson])
AC_CHECK_LIB([xxhash], [XXH3_64bits_withSeed_dispatch],
	[AC_DEFINE([HAVE_XXH3_DISPATCH], [1], [xxHash can choose its vectors at run time.])], [],
	[$DEPENDENCIES_LIBS])

# Only make check needs these, and it says so if they are missing.
MISSING_FOR_TESTS=
PKG_CHECK_MODULES([CHECK], [check], [], [MISSING_FOR_TESTS="$MISSING_FOR_TESTS Check"])
AC_CHECK_LIB([csv], [csv_parse], [AC_SUBST([CSV_LIBS], [-lcsv])],
	[MISSING_FOR_TESTS="$MISSING_FOR_TESTS libcsv"])
AM_PATH_PYTHON([3.11], [], [MISSING_FOR_TESTS="$MISSING_FOR_TESTS python3.11+"])
AC_SUBST([MISSING_FOR_TESTS])
AM_CONDITIONAL([CAN_TEST], [test -z "$MISSING_FOR_TESTS"])

# Found by pattern. Depending on the folder makes make look again when a file comes or goes.
AC_SUBST([CLI_TESTS], [$(cd "$srcdir" && echo tests/cli/test_*.py)])
AC_SUBST([CONFIG_STATUS_DEPENDENCIES], ['$(top_srcdir)/tests/cli'])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AM_CONDITIONAL([WERROR], [test "x$enable_werror" = xyes])

AC_CONFIG_FILES([Makefile sherd.pc:lib/sherd.pc.in])
AC_OUTPUT
