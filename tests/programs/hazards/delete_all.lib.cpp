#include "keep.h"

extern "C" void new_and_delete()
{
    sink = new char[500];
    delete[] static_cast<char *>(sink);
}
