#include "tracer/record/scope.h"

#include "common/line.h"
#include "tracer/events/events.h"
#include "tracer/events/names.h"
#include "tracer/state/after_fork.h"
#include "tracer/state/tracer.h"

/* Scopes beyond this depth still pair up, but go by the name of the deepest one kept. */
enum { MOST_NESTED = 64 };

static _Atomic uint32_t open_scopes[MOST_NESTED];
static _Atomic unsigned depth, depth_of_test;
static _Atomic uint32_t test_scope;

MT_KEPT_AFTER_FORK(open_scopes, depth, depth_of_test, test_scope);

static void show_innermost(unsigned count)
{
    uint32_t test = test_scope, own = count ? open_scopes[MT_MIN(count, MOST_NESTED) - 1] : 0;
    mt_tracer.scope = test && count <= depth_of_test ? test : own;
    mt_tracer_announce_change();
}

void mt_scope_begin(const char *name)
{
    if (!mt_tracer_is_tracing())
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
    if (count && mt_tracer_is_tracing())
        show_innermost(count - 1);
}

void mt_scope_set_test(const char *suite, const char *test)
{
    if (!mt_tracer_is_tracing())
        return;
    char name[MT_MAX_NAME_BYTES + 1];
    struct mt_line line = mt_line_over(name, sizeof name);
    mt_line_add(&line, suite ? suite : "");
    mt_line_add(&line, line.length && test ? "/" : "");
    mt_line_add(&line, test ? test : "");
    depth_of_test = depth;
    test_scope = line.length ? mt_names_id(name) : 0;
    show_innermost(depth);
}

void mt_scope_set_thread(const char *name)
{
    if (mt_tracer_is_tracing())
        mt_events_set_thread_scope(mt_names_id(name));
}
