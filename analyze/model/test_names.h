/* test_names.h: names the test of each row that no scope names. GoogleTest is linked statically, so it is
 * known by its frames; a leak outside any test goes by its program's name. */
#pragma once

#include "model/draft.h"

/* Call once the draft's stacks are exported. */
void mt_test_names_fill(struct mt_draft *draft);
