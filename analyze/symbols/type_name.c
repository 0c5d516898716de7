#include "symbols/type_name.h"

#include "symbols/short_name.h"

#include <glib.h>

enum { MAX_NESTING = 64, INT = 4 };

static uint64_t mix(uint64_t key, uint64_t value)
{
    return (key ^ value) * UINT64_C(0x100000001b3) + (key >> 47);
}

/* For the words whose order is free, a number that can be summed; else 0. Those above INT imply it. */
static unsigned modifier_weight(const char *word, size_t length)
{
    static const struct {
        char word[9];
        unsigned weight;
    } modifiers[] = {{"const", 1},    {"volatile", 2}, {"int", INT},
                     {"unsigned", 8}, {"short", 16},   {"long", 32}};
    for (size_t i = 0; length < sizeof modifiers->word && i < G_N_ELEMENTS(modifiers); i++)
        if (*word == *modifiers[i].word && !modifiers[i].word[length] &&
            memcmp(word, modifiers[i].word, length) == 0)
            return modifiers[i].weight;
    return 0;
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (g_ascii_isalnum(at[length]) || at[length] == '_')
        length++;
    return length;
}

uint64_t mt_type_name_key(uint64_t scope, const char *name)
{
    uint64_t key = scope ? mix(mix(scope, ':'), ':') : 1;
    unsigned modifiers[MAX_NESTING] = {0}, depth = 0; /* of the argument that is being read at each depth */
    for (const char *at = name; *at;) {
        size_t length = word_length(at);
        unsigned weight = length ? modifier_weight(at, length) : 0, *sum = &modifiers[depth % MAX_NESTING];
        if (weight) {
            *sum += weight;
        } else if (length) {
            size_t kept = g_ascii_isdigit(*at) ? strspn(at, "0123456789") : length;
            for (size_t i = 0; i < kept; i++)
                key = mix(key, (uint8_t)at[i]);
        } else if (*at != ' ') {
            key = mix(key, (uint8_t)*at);
            if (strchr(",>)*&", *at)) {
                key = mix(key, *sum >= 2 * INT ? *sum | INT : *sum);
                *sum = 0;
            }
            depth += (*at == '<') - (*at == '>');
        }
        at += length ? length : 1;
    }
    return key;
}

char *mt_type_name_shorten(const char *name)
{
    static const char *const inline_namespaces[] = {"std::__1::", "std::__ndk1::", "std::__cxx1998::"};
    g_autofree char *path = mt_short_name(name);
    for (size_t i = 0; i < G_N_ELEMENTS(inline_namespaces); i++)
        if (g_str_has_prefix(path, inline_namespaces[i]))
            return g_strconcat("std::", path + strlen(inline_namespaces[i]), NULL);
    return g_steal_pointer(&path);
}

char *mt_type_name_argument(const char *name)
{
    const char *opening = strchr(name, '<');
    int depth = 0;
    for (const char *at = opening; at && *at; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (depth == 0 || (depth == 1 && *at == ','))
            return g_strstrip(g_strndup(opening + 1, (size_t)(at - opening - 1)));
    }
    return NULL;
}
