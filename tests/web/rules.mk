# The browser tests, which tests/e2e/report/test_html.py starts, need Node's packages and the page of a made-up profile.
$(BUILD)/web/fixture: $(BUILD)/obj/tests/web/fixture.o $(BUILD)/analyzer.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ANALYZER_LIBS)

test-programs: $(BUILD)/web/fixture
