# `make test-ports` sets up other systems in PORTS_FOLDER and runs the tests there. It needs root, or sudo.
# TESTS picks tests, as for `make test`.
PORTS_FOLDER ?= .deps/ports

PORTS := $(addprefix test-port-,glibc2.28 glibc2.34 debian11 debian13 aarch64 packages)
.PHONY: test-ports $(PORTS) test-port-unstable

# Some tests fail on a machine that is overloaded.
define one_at_a_time
+@failed=; for port in $1; do $(MAKE) --no-print-directory $$port || failed="$$failed $$port"; done; \
    [ -z "$$failed" ] || { echo "$@: failed:$$failed" >&2; false; }
@echo "$@: passed: $1"
endef

test-ports:
	$(call one_at_a_time,$(PORTS))

in_debian = $1 $(PORTS_FOLDER)/$1-tests

test-port-debian11:
	tests/ports/run-tests $(call in_debian,bullseye) $(TESTS)

test-port-debian13:
	tests/ports/run-tests $(call in_debian,trixie) $(TESTS)

# It changes daily, so test-ports leaves it out.
test-port-unstable:
	tests/ports/run-tests $(call in_debian,sid) $(TESTS)

# RHEL 8 and 9 have these, and Debian has neither. So programs that are built on Debian 11 run on conda-forge's.
OTHER_GLIBCS := 2.28 2.34
OTHER_GLIBC_TESTS := test_hazards.Glibc test_leak_scan. test_holders. test_snapshots. test_unharmed. \
    test_c_libraries.Glibc test_stacks.EveryKindOfFrame test_attach_harm.CyclesOverGlibc test_attach_recording.

# $(call fetch_glibc,PLATFORM,PROCESSOR) makes the target, a folder with the loader and libraries of release $*.
define fetch_glibc
rm -rf $@.conda
CONDA_OVERRIDE_GLIBC=$* micromamba create --quiet --yes --override-channels --channel conda-forge --no-deps \
    --prefix $(abspath $@).conda sysroot_$1=$*
cp -RL $@.conda/$2-conda-linux-gnu/sysroot/lib64 $@
rm -rf $@.conda
endef

$(PORTS_FOLDER)/glibc-%:
	$(call fetch_glibc,$(CONDA_PLATFORM),$(ARCH))

$(OTHER_GLIBCS:%=test-port-glibc%): test-port-glibc%: | $(PORTS_FOLDER)/glibc-%
	tests/ports/run-tests --glibc $| $(call in_debian,bullseye) $(or $(TESTS),$(OTHER_GLIBC_TESTS))

include $(filter-out %/rules.mk,$(wildcard tests/ports/*.mk))
