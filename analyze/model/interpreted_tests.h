/* interpreted_tests.h: names the tests of Python's and Ruby's frameworks from their frames alone. */
#pragma once

#include "profile/profile.h"

/* Whether the frame is the one from which a framework calls a test or a fixture. */
bool mt_interpreted_tests_is_runner(const struct mt_frame *frame);

/* The test or fixture that a raw node is in, as its framework's command line takes it; or NULL. For g_free().
 */
char *mt_interpreted_tests_name(const struct mt_node *nodes, uint32_t node);
