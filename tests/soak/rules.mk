# `make soak` traces half a billion allocations under max_size=32M. It takes a few minutes, so CI leaves it out.
SOAK_ALLOCATIONS ?= 500000000

.PHONY: soak
soak: all $(BUILD)/programs/bounded/service
	MEMTRACE_BUILD=$(BUILD) PYTHONPATH=tests/e2e python3 tests/soak/soak.py $(SOAK_ALLOCATIONS)
