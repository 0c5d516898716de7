# Targets with known behaviour. NAME.c and NAME.cpp become build/programs/NAME; NAME.lib.c and NAME.lib.cpp
# become libNAME.so beside it. A folder's own rules.mk adds libraries (LINKED) and flags (EXTRA).
PROGRAM_OUT := $(BUILD)/programs
PROGRAM_FILES := $(wildcard $(addprefix tests/programs/,*.c *.cpp */*.c */*.cpp))
PROGRAM_STEMS := $(basename $(PROGRAM_FILES:tests/programs/%=%))
PROGRAM_LIBRARIES := $(foreach stem,$(filter %.lib,$(PROGRAM_STEMS)), \
    $(PROGRAM_OUT)/$(patsubst ./%,%,$(dir $(stem))lib$(notdir $(stem:.lib=)).so))
TEST_PROGRAMS := $(addprefix $(PROGRAM_OUT)/,$(filter-out %.lib,$(PROGRAM_STEMS)))

PROGRAM_FLAGS := -O2 -g -fomit-frame-pointer -Wall -Wextra $(if $(WERROR),-Werror) -pthread -Iinclude
PROGRAM_C = $(CC) -std=c11 $(PROGRAM_FLAGS) $(EXTRA)
PROGRAM_CXX = $(CXX) -std=c++17 -fsized-deallocation $(PROGRAM_FLAGS) $(EXTRA)
# Parts of libc from glibc 2.34 on.
SYSTEM_LIBS := -Wl,--as-needed -ldl -lrt -lutil
# With OTHER_GLIBC, the programs run on the loader and C library in that folder. They name libpthread, since a
# RUNPATH does not reach the libraries that others need, which would mix two releases.
ifdef OTHER_GLIBC
LOADER := $(if $(filter aarch64,$(ARCH)),ld-linux-aarch64.so.1,ld-linux-x86-64.so.2)
ON_GLIBC := -Wl,--dynamic-linker=$(OTHER_GLIBC)/$(LOADER),-rpath,$(OTHER_GLIBC) \
    -Wl,--no-as-needed -lpthread
endif
ORIGIN = -Wl,--disable-new-dtags,-rpath,'$$ORIGIN'

include $(wildcard tests/programs/*/rules.mk)

$(PROGRAM_OUT)/%: tests/programs/%.c
	@mkdir -p $(@D)
	$(PROGRAM_C) -o $@ $< $(ORIGIN) -L$(@D) $(LINKED) $(SYSTEM_LIBS) $(ON_GLIBC)

$(PROGRAM_OUT)/%: tests/programs/%.cpp
	@mkdir -p $(@D)
	$(PROGRAM_CXX) -o $@ $< $(ORIGIN) -L$(@D) $(LINKED) $(SYSTEM_LIBS) $(ON_GLIBC)

define LIBRARY_RULES
$(PROGRAM_OUT)/$1lib%.so: tests/programs/$1%.lib.c
	@mkdir -p $$(@D)
	$$(PROGRAM_C) -fPIC -shared -o $$@ $$< $$(SYSTEM_LIBS)

$(PROGRAM_OUT)/$1lib%.so: tests/programs/$1%.lib.cpp
	@mkdir -p $$(@D)
	$$(PROGRAM_CXX) -fPIC -shared -o $$@ $$< $$(SYSTEM_LIBS)
endef
$(foreach folder,$(sort $(dir $(PROGRAM_STEMS))),$(eval $(call LIBRARY_RULES,$(patsubst ./,,$(folder)))))

.PHONY: test-programs traced-programs
test-programs: traced-programs
traced-programs: $(TEST_PROGRAMS) $(PROGRAM_LIBRARIES)
