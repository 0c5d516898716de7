# Embeds the page's sources in the analyzer. The modules become one script by losing their import lines (so
# keep each on one line) and their `export`s; their top-level names must therefore differ.
WEB := analyze/report/html/page
WEB_OUT := $(BUILD)/web
WEB_MODULES := $(filter-out %/main.js %.config.js,$(sort $(wildcard $(WEB)/*.js))) $(WEB)/main.js
WEB_TESTS := $(wildcard tests/web/*.js tests/bench/*.js)
ANALYZER_OBJECTS += $(WEB_OUT)/assets.o

# The policy's hashes are of the text as the browser reads it, which is without carriage returns.
# Indentation is a seventh of a small page, and is dropped; so no string may span lines.
web_array = echo 'const unsigned char mt_html_$1[] = {'; tr -d '\r' | sed 's/^ *//' | \
    od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'; echo '0};'

$(WEB_OUT)/assets.c: $(WEB)/page.html $(wildcard $(WEB)/*.css) $(WEB_MODULES) analyze/report/html/rules.mk
	@mkdir -p $(@D)
	@{ $(call web_array,page); } < $< > $@
	@cat $(sort $(filter %.css,$^)) | { $(call web_array,style); } >> $@
	@sed -e '/^import /d' -e 's/^export //' $(WEB_MODULES) | { $(call web_array,script); } >> $@

$(WEB_OUT)/assets.o: $(WEB_OUT)/assets.c $(FLAGS_FILE)
	$(CC) $(CFLAGS) -c -o $@ $<

# Only linting and the browser tests need Node.
node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund --ignore-scripts
	touch $@

.PHONY: web-tools lint-web
web-tools: node_modules/.installed
lint-web: web-tools
	node_modules/.bin/tsc --checkJs --project $(WEB)
	node_modules/.bin/eslint --config $(WEB)/eslint.config.js --max-warnings 0 $(WEB) $(WEB_TESTS)
	node_modules/.bin/prettier --log-level warn --check $(WEB_MODULES) $(WEB)/*.css $(WEB_TESTS)
