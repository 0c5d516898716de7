# `make install` and `make uninstall`. The programs and the library find each other as ../bin and ../lib, so
# the installed tree can be moved whole.
VERSION := $(shell sed -n 's/.*MT_VERSION "\(.*\)"/\1/p' src/common/version.h)
INSTALL_ROOT = $(DESTDIR)$(PREFIX)

# Each is FOLDER:MODE:FILE.
INSTALLED = $(addprefix bin:755:$(BUILD)/,memtrace memtrace-report) \
    lib:755:$(BUILD)/libmemtrace.so \
    lib/pkgconfig:644:$(BUILD)/memtrace.pc \
    $(addprefix include/memtrace:644:,$(wildcard include/memtrace/*.h)) \
    $(addprefix share/man/man1:644:,$(wildcard docs/man/*.1)) \
    $(addprefix share/bash-completion/completions:644:,$(wildcard scripts/completion/*))
installed_field = $(word $1,$(subst :, ,$2))
installed_path = "$(INSTALL_ROOT)/$(call installed_field,1,$1)/$(notdir $(call installed_field,3,$1))"

define install_one
install -D -m $(call installed_field,2,$1) $(call installed_field,3,$1) $(call installed_path,$1)

endef

$(BUILD)/memtrace.pc: scripts/memtrace.pc.in FORCE
	@mkdir -p $(@D)
	@rm -f $@
	{ printf 'prefix=%s\nversion=%s\n' "$(PREFIX)" $(VERSION) | sed 's/ /\\ /g'; cat $<; } >$@

.PHONY: install uninstall
install: all $(BUILD)/memtrace.pc
	$(foreach item,$(INSTALLED),$(call install_one,$(item)))

uninstall:
	rm -f $(foreach item,$(INSTALLED),$(call installed_path,$(item)))
	[ ! -d "$(INSTALL_ROOT)/include/memtrace" ] || rmdir --ignore-fail-on-non-empty "$(INSTALL_ROOT)/include/memtrace"
