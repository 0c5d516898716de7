PPROF_STEM := $(BUILD)/generated/pprof.pb-c
ANALYZER_OBJECTS += $(PPROF_STEM).o

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: analyze/report/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF_STEM).o: $(PPROF_STEM).c
	$(CC) $(ANALYZER_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/obj/analyze/report/pprof.o: $(PPROF_STEM).h
$(BUILD)/obj/analyze/report/svg.o: analyze/report/svg.js
