/* current_test.h: names the scope after the test that is running. Nothing of a framework's is wrapped or
 * changed: it is asked, or its variables are read, so it may be linked statically or not. */
#pragma once

/* Call once all modules are relocated. */
void mt_current_test_start(void);

/* Before each event that a scope applies to. */
void mt_current_test_follow(void);
