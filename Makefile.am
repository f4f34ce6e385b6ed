ACLOCAL_AMFLAGS = -I tools/build-aux

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/lib -I$(srcdir) $(DEPENDENCIES_CFLAGS) $(JANSSON_CFLAGS) \
	$(CHECK_CFLAGS)
AM_CFLAGS = -std=c23 -pthread -fvisibility=hidden -Wall -Wextra -Wpedantic -Wconversion -Wshadow \
	-Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wvla -Wcast-align \
	-Wno-missing-field-initializers
if WERROR
AM_CFLAGS += -Werror
endif

# Compiles each file once: both installed libraries are made of position-independent objects.
AM_LIBTOOLFLAGS = --tag=disable-static

# The program and the unit tests link this; the installed library is the same objects.
noinst_LTLIBRARIES = libcore.la
libcore_la_LIBADD = $(DEPENDENCIES_LIBS)
include lib/sources.am

lib_LTLIBRARIES = libsherd.la
libsherd_la_SOURCES =
libsherd_la_LIBADD = libcore.la
libsherd_la_LIBTOOLFLAGS =
libsherd_la_LDFLAGS = -version-info 0:0:0 -no-undefined
include_HEADERS = lib/sherd.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = sherd.pc

# Hidden names would still clash with a program's own in a static link. So the archive that is
# installed has one object, in which they are local.
if STATIC
noinst_LIBRARIES = lib/libsherd.a
lib_libsherd_a_SOURCES =
lib_libsherd_a_LIBADD = lib/sherd.$(OBJEXT)

install-exec-hook:
	$(INSTALL_DATA) lib/libsherd.a '$(DESTDIR)$(libdir)/libsherd.a'
endif

lib/sherd.$(OBJEXT): libsherd.la
	$(AM_V_GEN)$(LD) -r -o $@.whole --whole-archive .libs/libsherd.a && \
		$(OBJCOPY) --localize-hidden $@.whole $@ && rm $@.whole

include tools/tools.am
include tests/tests.am
include tests/bench/bench.am
include tests/faults/faults.am

install-data-local: install-pages
	$(MKDIR_P) '$(DESTDIR)$(docdir)'
	$(INSTALL_DATA) $(srcdir)/docs/* '$(DESTDIR)$(docdir)'

uninstall-local: uninstall-pages
	for page in $(srcdir)/docs/*; do rm -f '$(DESTDIR)$(docdir)'/"$${page##*/}"; done

clean-local:
	rm -rf lib/sherd.$(OBJEXT) tools/man

installcheck-local:
	CC='$(CC)' CFLAGS='$(CFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' $(srcdir)/tests/installed/run \
		'$(bindir)' '$(libdir)' '$(mandir)' '$(datadir)'

EXTRA_DIST += tests/installed
