$(PROGRAM_OUT)/tracer/liboracle.so: EXTRA := -Wl,--no-as-needed -lgcc_s -lunwind
$(PROGRAM_OUT)/tracer/mixed_sizes: EXTRA := -rdynamic
