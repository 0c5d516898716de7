$(PROGRAM_OUT)/tracer/liboracle.so: EXTRA := $(UNWIND_FLAGS) $(UNWIND_LDFLAGS) -Wl,--no-as-needed -lgcc_s -lunwind

# Unoptimised, so that each function has one stack.
$(PROGRAM_OUT)/tracer/mixed_sizes: EXTRA := -rdynamic -O0
$(PROGRAM_OUT)/tracer/future_python: EXTRA := -rdynamic

# With frame pointers, which could lead a walk past a caller.
$(PROGRAM_OUT)/tracer/toy_jit: EXTRA := -O0
