#include "own_new.h"
