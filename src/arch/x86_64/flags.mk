ARCH_FLAGS := -msse4.2
