LEAKS := $(PROGRAM_OUT)/leaks

$(LEAKS)/cunit_fixtures: LINKED := -lcunit

# Written for gcc's default dialect.
$(LEAKS)/kinds: EXTRA := -std=gnu11 -Wno-attributes

$(addprefix $(LEAKS)/,memory threads endings lsan cunit_fixtures): tests/programs/leaks/cases.h
