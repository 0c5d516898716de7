$(PROGRAM_OUT)/tracer/liboracle.so: EXTRA := -Wl,--no-as-needed -lgcc_s -lunwind
