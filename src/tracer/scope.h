/* scope.h: the name that all threads' allocations are charged to. Scopes nest; the innermost counts. */
#pragma once

void mt_scope_begin(const char *name);
void mt_scope_end(void);
