# Each tests/unit/NAME_test.c is a program, linked with the other files here.
UNIT_SOURCES := $(wildcard tests/unit/*_test.c)
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c)))
UNIT_TESTS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(UNIT_SUPPORT) $(BUILD)/analyzer.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(ANALYZER_LIBS) -lcunit

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)

$(BUILD)/unit/chance_test: $(BUILD)/obj/src/tracer/chance.o
$(BUILD)/unit/cache_test: $(patsubst %,$(BUILD)/obj/src/tracer/%.o,cache aside arch memory tracer)
$(BUILD)/unit/dense_test: $(patsubst %,$(BUILD)/obj/src/tracer/%.o,dense memory)
$(BUILD)/unit/filter_test: $(patsubst %,$(BUILD)/obj/src/tracer/%.o,filter memory)
$(BUILD)/unit/pace_test: $(BUILD)/obj/src/tracer/pace.o
$(BUILD)/unit/sparse_test: $(patsubst %,$(BUILD)/obj/src/tracer/%.o,sparse filter memory)
$(BUILD)/unit/survivors_test: $(patsubst %,$(BUILD)/obj/src/tracer/condense/%.o,arena survivors table)
