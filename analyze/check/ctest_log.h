/* ctest_log.h: CTest tells a test nothing about its name, but its log has each test's name and command. */
#pragma once

#include "profile/profile.h"

/* Replaces the title of each process that one of CTest's tests ran, itself or through others, with that
 * test's name. `titles` is by process. Only a log that was written during the run counts. */
void mt_ctest_log_name_processes(const struct mt_profile *profile, GPtrArray *titles);
