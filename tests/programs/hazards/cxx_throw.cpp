/* Throws and catches in a C++ program. libunwind's own _Unwind_ functions must not take that over. */
#include "cxx_throwing.h"

int main()
{
    throw_and_catch();
    return ok();
}
