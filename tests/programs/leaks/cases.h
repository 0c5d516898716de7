/* A leak check must report the blocks of every lost_ function, and of no held_ function. */
#pragma once

#include <stdlib.h>
#include <string.h>

#define CASE __attribute__((noinline, used)) static
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

struct scene {
    const char *name;
    void (*play)(void);
};

CASE void lost_block(size_t size)
{
    void *block = malloc(size);
    ESCAPE(block);
}

/* The list ends in a scene with no name. */
static inline int play(const struct scene *scene, const char *name)
{
    while (scene->name && name && strcmp(scene->name, name) != 0)
        scene++;
    REQUIRE(name && scene->name);
    scene->play();
    return 0;
}
