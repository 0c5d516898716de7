# `make fuzz` runs each tests/fuzz/NAME_fuzz.c under libFuzzer, ASan and UBSan. It needs clang.
# Corpora, and any input that fails, stay in $(BUILD)/fuzz.
FUZZ_SECONDS ?= 60
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow -fno-sanitize-recover=all
FUZZERS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SUPPORT := $(patsubst %,$(BUILD)/obj/tests/unit/support/%.o,condensed_run random_run reading snapshot_run trace_builder)

$(BUILD)/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(FUZZ_SUPPORT) $(BUILD)/analyzer.a
	$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(ANALYZER_LIBS)

$(BUILD)/eh_frame_fuzz: $(BUILD)/obj/src/tracer/stack/eh_frame.o

.PHONY: fuzz
fuzz:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='$(FUZZ_CFLAGS)' $(FUZZERS:%=$(FUZZ_BUILD)/%_fuzz)
	set -e; for name in $(FUZZERS); do \
	    mkdir -p $(FUZZ_BUILD)/corpus/$$name; \
	    G_SLICE=always-malloc G_DEBUG=fatal-criticals $(FUZZ_BUILD)/$${name}_fuzz -timeout=20 \
	        -len_control=0 -max_len=2048 \
	        -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(FUZZ_BUILD)/$$name- $(FUZZ_BUILD)/corpus/$$name; \
	done
