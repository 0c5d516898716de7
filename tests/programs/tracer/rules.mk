$(PROGRAM_OUT)/tracer/liboracle.so: EXTRA := $(UNWIND_FLAGS) $(UNWIND_LDFLAGS) -Wl,--no-as-needed -lgcc_s -lunwind

# Unoptimised, so that each function has one stack.
$(PROGRAM_OUT)/tracer/mixed_sizes: EXTRA := -rdynamic -O0
$(PROGRAM_OUT)/tracer/future_interpreters: EXTRA := -rdynamic
$(PROGRAM_OUT)/tracer/future_interpreters: LINKED := -lfuture_ruby
$(PROGRAM_OUT)/tracer/future_interpreters: $(PROGRAM_OUT)/tracer/libfuture_ruby.so

# With frame pointers, which could lead a walk past a caller.
$(PROGRAM_OUT)/tracer/toy_jit: EXTRA := -O0
