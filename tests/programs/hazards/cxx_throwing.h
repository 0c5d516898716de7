/* cxx_throwing.h: exceptions that allocate as they unwind, one of them thrown by operator new itself. */
#pragma once

#include "keep.h"

#include <cstdint>
#include <new>
#include <stdexcept>

NOINLINE void keep_while_unwinding()
{
    sink = new char[272];
}

struct Unwound {
    ~Unwound()
    {
        keep_while_unwinding();
    }
};

NOINLINE void keep_until_thrown(size_t size)
{
    Unwound unwound;
    sink = new char[size];
    delete[] static_cast<char *>(sink);
    throw std::runtime_error("a message too long to be stored in place");
}

extern "C" void throw_and_catch()
{
    volatile size_t too_much = PTRDIFF_MAX / 2;
    int errors = 0, refusals = 0;
    for (int i = 0; i < 20; i++) {
        try {
            keep_until_thrown(i % 2 ? too_much : 4096);
        } catch (const std::runtime_error &) {
            errors++;
        } catch (const std::bad_alloc &) {
            refusals++;
        }
    }
    CHECK(errors == 10 && refusals == 10);
    CHECK(!(sink = new (std::nothrow) char[too_much]));
}
