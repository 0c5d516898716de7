/* A library that allocates through one wrapper, and its tests. Each argument adds a test to the first. */
#include <stdlib.h>
#include <string.h>

static void *volatile slot;

static void *grab(size_t size)
{
    return malloc(size);
}

static void *parse(void)
{
    return grab(64);
}

static void forgets(void)
{
    slot = parse();
    slot = NULL;
}

static void frees(void)
{
    free(parse());
}

static void forgets_too(void)
{
    slot = parse();
    slot = NULL;
}

static void grabs(void)
{
    slot = grab(8);
    slot = NULL;
}

static void run(const char *name)
{
    (!strcmp(name, "frees") ? frees : !strcmp(name, "grabs") ? grabs : *name ? forgets_too : forgets)();
}

int main(int argc, char **argv)
{
    for (int i = 0; i < argc; i++)
        run(i ? argv[i] : "");
}
