# Unoptimized, so that every call in the source is a frame.
$(PROGRAM_OUT)/report/%: EXTRA = -O0
