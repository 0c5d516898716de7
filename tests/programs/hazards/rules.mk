HAZARDS := $(PROGRAM_OUT)/hazards

$(HAZARDS)/early_ctor: $(HAZARDS)/libearly_ctor.so
$(HAZARDS)/early_ctor: LINKED := -learly_ctor
$(HAZARDS)/late_free: $(HAZARDS)/liblate_free.so
$(HAZARDS)/late_free: LINKED := -llate_free

# Unlike DT_RPATH, DT_RUNPATH is lost when a wrapper becomes dlopen's caller.
$(HAZARDS)/dl_runpath: ORIGIN := -Wl,--enable-new-dtags,-rpath,'$$ORIGIN'

$(HAZARDS)/own_new_linked: $(HAZARDS)/libown_new.so
$(HAZARDS)/own_new_linked: LINKED := -lown_new

# Races show only now and then.
.PHONY: hazards
hazards: all test-programs
	for round in $$(seq 20); do MEMTRACE_BUILD=$(BUILD) python3 tests/run.py test_hazards || exit; done
