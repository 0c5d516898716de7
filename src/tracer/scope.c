#include "tracer/scope.h"

#include "tracer/lifecycle.h"
#include "tracer/names.h"

/* Scopes beyond this depth still pair up, but go by the name of the deepest one kept. */
enum { MOST_NESTED = 64 };

static _Atomic uint32_t open_scopes[MOST_NESTED];
static _Atomic unsigned depth;

static void show_innermost(unsigned count)
{
    mt_tracer.scope = count ? open_scopes[MT_MIN(count, MOST_NESTED) - 1] : 0;
    mt_tracer_announce_change();
}

void mt_scope_begin(const char *name)
{
    if (!mt_lifecycle_is_tracing())
        return;
    unsigned index = depth++;
    if (index < MOST_NESTED)
        open_scopes[index] = name ? mt_names_id(name) : 0;
    show_innermost(index + 1);
}

void mt_scope_end(void)
{
    unsigned count = depth;
    while (count && !atomic_compare_exchange_weak(&depth, &count, count - 1)) {
    }
    if (count && mt_lifecycle_is_tracing())
        show_innermost(count - 1);
}
