#include "cxx_throwing.h"
