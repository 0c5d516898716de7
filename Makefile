# `make` builds the product into build/ and installs nothing. Parts with rules of their own have a rules.mk.
BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(if $(WERROR),-Werror)
BASE_FLAGS := -std=c11 -D_GNU_SOURCE -msse4.2 -Isrc -Iinclude

ANALYZER_PACKAGES := glib-2.0 libdw libelf libzstd zlib jansson libprotobuf-c ncursesw
ANALYZER_FLAGS = $(BASE_FLAGS) -Ianalyze -I$(BUILD)/generated \
    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(ANALYZER_PACKAGES)))
ANALYZER_LIBS = -Wl,--as-needed $(shell pkg-config --libs $(ANALYZER_PACKAGES)) -liberty -lm

MAINS := analyze/cli/memtrace.c analyze/cli/memtrace_report.c
ANALYZER_SOURCES := $(filter-out $(MAINS),$(wildcard analyze/*/*.c analyze/*/*/*.c src/common/*.c))
ANALYZER_OBJECTS := $(ANALYZER_SOURCES:%.c=$(BUILD)/obj/%.o)

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(BUILD)/libmemtrace.so $(BUILD)/memtrace $(BUILD)/memtrace-report

include $(wildcard preload/rules.mk analyze/*/rules.mk tests/*/rules.mk)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ANALYZER_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/analyzer.a: $(ANALYZER_OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/memtrace: $(BUILD)/obj/analyze/cli/memtrace.o $(BUILD)/analyzer.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ANALYZER_LIBS)

$(BUILD)/memtrace-report: $(BUILD)/obj/analyze/cli/memtrace_report.o $(BUILD)/analyzer.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ANALYZER_LIBS)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
