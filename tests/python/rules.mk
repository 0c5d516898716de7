# `make test-pythons` runs test_python on each CPython. Those that are not under PYTHONS_FOLDER, as
# VERSION/bin/python, come from conda-forge through micromamba. The last three must get a note and native stacks.
PYTHONS ?= 3.9 3.10 3.11 3.12 3.13 3.14.0 3.14 3.14t 3.8 3.13t 3.15
PYTHONS_FOLDER ?= $(BUILD)/pythons

$(PYTHONS_FOLDER)/%/bin/python:
	micromamba create --quiet --yes --prefix $(PYTHONS_FOLDER)/$* --channel conda-forge \
	    $(if $(filter %t,$*),python-freethreading=$(*:t=),python=$*) pytest

.PHONY: test-pythons test-cpython-suite
test-pythons: all $(BUILD)/programs/tracer/future_interpreters $(PYTHONS:%=$(PYTHONS_FOLDER)/%/bin/python)
	@failed=; for version in $(PYTHONS); do echo "Python $$version"; \
	    MEMTRACE_BUILD=$(BUILD) MEMTRACE_PYTHON=$(abspath $(PYTHONS_FOLDER))/$$version/bin/python \
	        python3 tests/run.py test_python. test_attach_servers.Python || failed="$$failed $$version"; \
	done; test -z "$$failed" || { echo "failed:$$failed"; false; }

# A part of CPython's own tests, in exact mode. Debian has them in libpython3.X-testsuite.
# Python prints no statistics of an allocator that is wrapped, as under tracemalloc, so one test cannot pass.
CPYTHON_TESTS ?= asyncgen bytes code compile coroutines dict exceptions frame gc generators json list os pickle \
    re sys sys_settrace threading tracemalloc unicode weakref
test-cpython-suite: all
	$(BUILD)/memtrace run --mode exact --max-size 64M --out $(BUILD)/cpython-suite.bin -- \
	    $(or $(MEMTRACE_PYTHON),/usr/bin/python3) -m test --ignore test_debugmallocstats $(CPYTHON_TESTS:%=test_%)
