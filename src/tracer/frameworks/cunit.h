/* cunit.h: lifecycle.c's name for the start of current_test.h. */
#pragma once

#include "tracer/frameworks/current_test.h"

#define mt_cunit_start mt_current_test_start
