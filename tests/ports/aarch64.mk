# `make test-port-aarch64` builds for AArch64 here, and runs the tests on emulated machines.
# `make cross-aarch64` only builds the tracer. Both unpack Debian's packages for that processor into PORTS_FOLDER.
AARCH64 := $(abspath $(PORTS_FOLDER))/aarch64

AARCH64_FOR_BUILD := libc6-dev libdw-dev libiberty-dev libjansson-dev liblzma-dev libncurses-dev libprotobuf-c-dev \
    libunwind-dev libzstd-dev zlib1g-dev
AARCH64_FOR_TESTS := $(AARCH64_FOR_BUILD) bash busybox-static coreutils dash gcc grep libc-bin libcunit1-dev procps \
    python3 python3-pytest sed strace util-linux

$(AARCH64)/libraries:
	tests/ports/aarch64/unpack trixie $@ $(AARCH64_FOR_BUILD) libgcc-14-dev libgio-2.0-dev

$(AARCH64)/debian13:
	tests/ports/aarch64/unpack trixie $@ $(AARCH64_FOR_TESTS) default-jdk-headless libgio-2.0-dev libjemalloc2 \
	    libmimalloc3 libpython3-dev libstdc++6 libtcmalloc-minimal4t64 linux-image-arm64-16k \
	    linux-image-cloud-arm64 nodejs ruby ruby-dev ruby-minitest sqlite3

$(AARCH64)/debian11:
	tests/ports/aarch64/unpack bullseye $@ $(AARCH64_FOR_TESTS) libglib2.0-dev libstdc++-10-dev

$(AARCH64)/glibc-%:
	$(call fetch_glibc,linux-aarch64,aarch64)

LINUX_SOURCE ?= $(lastword $(shell ls -v /usr/src/linux-source-*.tar.xz 2>/dev/null))
KERNEL_64K := $(AARCH64)/vmlinuz-64k
$(KERNEL_64K): tests/ports/aarch64/kernel.config
	tests/ports/aarch64/make-kernel '$(LINUX_SOURCE)' $@

AARCH64_PORTS := $(addprefix test-port-aarch64-,4k 16k 64k $(OTHER_GLIBCS:%=glibc%))
.PHONY: cross-aarch64 cross-debian13 cross-debian11 test-port-aarch64 $(AARCH64_PORTS)

# Only the tracer, which has all of src/arch. The analyzer is left out for the sake of time.
cross-aarch64: | $(AARCH64)/libraries
	+tests/ports/aarch64/cross-make $| BUILD=$(AARCH64)/quick-build CFLAGS= $(AARCH64)/quick-build/libmemtrace.so

cross-debian13: | $(AARCH64)/debian13
	+tests/ports/aarch64/cross-make $| BUILD=$|-build all unit-tests test-programs

# The machine has the build as build/ of the checkout.
cross-debian11: | $(AARCH64)/debian11
	+tests/ports/aarch64/cross-make $| BUILD=$|-build OTHER_GLIBC=$(CURDIR)/build/glibc all traced-programs

# $(call in_qemu,SYSTEM,KERNEL,PART)
in_qemu = tests/ports/aarch64/in-qemu $(AARCH64)/$1 $(AARCH64)/$1-build $2 tests/ports/aarch64/run-part $3 $(TESTS)

test-port-aarch64:
	$(call one_at_a_time,$(AARCH64_PORTS))

test-port-aarch64-4k: cross-debian13
	$(call in_qemu,debian13,cloud-arm64,main)

test-port-aarch64-16k: cross-debian13
	$(call in_qemu,debian13,arm64-16k,pages)

test-port-aarch64-64k: cross-debian13 $(KERNEL_64K)
	$(call in_qemu,debian13,$(KERNEL_64K),pages)

# RHEL 8 has pages of 64 KiB.
$(OTHER_GLIBCS:%=test-port-aarch64-glibc%): test-port-aarch64-glibc%: $(AARCH64)/glibc-% cross-debian11 $(KERNEL_64K)
	rm -rf $(AARCH64)/debian11-build/glibc
	cp -R $< $(AARCH64)/debian11-build/glibc
	$(call in_qemu,debian11,$(KERNEL_64K),glibc)
