/* cunit.h: names the scope after the CUnit test that is running. Nothing of CUnit's is wrapped or changed: it
 * is asked for its current test, so any version does, linked statically or not. */
#pragma once

/* Call once all modules are relocated. */
void mt_cunit_start(void);

/* Before each event that a scope applies to. */
void mt_cunit_follow(void);
