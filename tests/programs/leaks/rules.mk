LEAKS := $(PROGRAM_OUT)/leaks

$(LEAKS)/suite $(LEAKS)/cunit_fixtures: LINKED := -lcunit

# These two are a user's project, written for gcc's default dialect.
$(LEAKS)/kinds $(LEAKS)/suite: EXTRA := -std=gnu11 -Wno-attributes

$(addprefix $(LEAKS)/,memory threads endings lsan cunit_fixtures): tests/programs/leaks/cases.h
