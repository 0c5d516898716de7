/* A variable that copied.c uses, so that the linker copies it into that program. */
#include "settings.h"

struct settings settings;
