# A build of many short processes: a shell, the compiler's driver, the compiler and the assembler for each file.
UNITS := $(addprefix unit,$(shell seq 100))

.PHONY: all $(UNITS)
all: $(UNITS)

$(UNITS):
	@echo 'int $@(int n) { return n * n; }' | cc -pipe -x c -c -o /dev/null -
