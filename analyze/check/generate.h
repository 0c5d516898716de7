/* generate.h: writes suppressions for the leaks that were reported. */
#pragma once

#include "check/judgement.h"

void mt_generate_suppressions(const struct mt_judgement *judgement, enum mt_dialect dialect, FILE *out);
