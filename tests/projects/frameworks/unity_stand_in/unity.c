#include "unity.h"

struct {
    const char *file, *name;
    int line;
} Unity;

void UnityDefaultTestRun(void (*test)(void), const char *name, int line)
{
    Unity.name = name;
    Unity.line = line;
    setUp();
    test();
    tearDown();
}
