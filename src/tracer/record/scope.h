/* scope.h: the name that all threads' allocations are charged to. Scopes nest; the innermost counts. */
#pragma once

void mt_scope_begin(const char *name);
void mt_scope_end(void);

/* A test framework's scope, SUITE/TEST, in place of its last one. Either may be NULL. It lies inside the
 * scopes that are open now. */
void mt_scope_set_test(const char *suite, const char *test);

/* A scope for the calling thread alone. It lies outside all others. */
void mt_scope_set_thread(const char *name);
