PPROF_STEM := $(BUILD)/generated/pprof.pb-c
ANALYZER_OBJECTS += $(PPROF_STEM).o
GENERATED_HEADERS += $(PPROF_STEM).h

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: analyze/report/export/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(PPROF_STEM).o: $(PPROF_STEM).c $(FLAGS_FILE)
	$(CC) $(ANALYZER_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/obj/analyze/report/export/pprof.o: $(PPROF_STEM).h
$(BUILD)/obj/analyze/report/export/svg.o: analyze/report/export/svg.js

# The Firefox Profiler's own loader, for the export tests.
.PHONY: export-tools
export-tools: tests/e2e/node/node_modules/.bin/profiler-cli
tests/e2e/node/node_modules/.bin/profiler-cli: tests/e2e/node/package.json
	cd $(<D) && npm install --no-package-lock --no-audit --no-fund --ignore-scripts --loglevel=error
	touch $@
