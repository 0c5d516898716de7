$(PROGRAM_OUT)/holder_names/copied: $(PROGRAM_OUT)/holder_names/libsettings.so
$(PROGRAM_OUT)/holder_names/copied: LINKED := -lsettings
