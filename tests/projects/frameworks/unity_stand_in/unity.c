#include "unity.h"

#include <stdio.h>

struct {
    const char *file, *name;
    int line;
} Unity;

/* The real one is too long to be inlined. */
__attribute__((noinline)) void UnityDefaultTestRun(void (*test)(void), const char *name, int line)
{
    Unity.name = name;
    Unity.line = line;
    setUp();
    test();
    tearDown();
    printf("%d:%s:PASS\n", Unity.line, Unity.name);
}
