#include "symbols/roles.h"
#include "symbols/short_name.h"
#include "symbols/symbol_names.h"
#include "unit.h"

#include <glib.h>

static enum mt_frame_role role_in(const char *module_name, const char *symbol, bool exported)
{
    struct mt_symbol_names *names = mt_symbol_names_new();
    struct mt_module module = {.name = module_name};
    struct mt_frame frame = {.module = &module, .symbol = symbol, .exported = exported};
    frame.function = symbol ? mt_symbol_names_demangle(names, symbol) : NULL;
    g_autofree char *name = symbol ? mt_short_name(frame.function) : NULL;
    enum mt_frame_role role = mt_role_of(&frame, name);
    mt_symbol_names_free(names);
    return role;
}

static enum mt_frame_role role(const char *symbol)
{
    return role_in("app", symbol, false);
}

static void wrappers_are_matched_whole(void)
{
    CU_ASSERT_EQUAL(role("xmalloc.part.0"), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role("g_malloc0_n"), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role("PyMem_RawMalloc"), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role("xmalloc_report"), MT_ROLE_PROGRAM);
    CU_ASSERT_EQUAL(role("xmal"), MT_ROLE_PROGRAM);
    CU_ASSERT_EQUAL(role("_Znwm"), MT_ROLE_ENTRY);
    CU_ASSERT_EQUAL(role("_ZN5ArenanwEm"), MT_ROLE_PROGRAM); /* Arena::operator new */
}

static void libc_shows_only_what_was_called(void)
{
    CU_ASSERT_EQUAL(role_in("libc.so.6", "fopen", true), MT_ROLE_LIBC_CALL);
    CU_ASSERT_EQUAL(role_in("libc.so.6", "__printf_chk", true), MT_ROLE_LIBC_CALL);
    CU_ASSERT_EQUAL(role_in("libc.so.6", "strdup", true), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role_in("libc.so.6", "_IO_file_doallocate", true), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role_in("libc.so.6", "tzset_internal", false), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role_in("libc.so.6", NULL, false), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role(NULL), MT_ROLE_PROGRAM);
}

static void a_program_may_use_the_runtimes_names(void)
{
    CU_ASSERT_EQUAL(role_in("libc.so.6", "start_thread", false), MT_ROLE_STARTUP);
    CU_ASSERT_EQUAL(role("start_thread"), MT_ROLE_PROGRAM);
    CU_ASSERT_EQUAL(role("_start"), MT_ROLE_STARTUP);
    CU_ASSERT_EQUAL(role("main.cold"), MT_ROLE_MAIN);
    CU_ASSERT_EQUAL(role("_ZN4core4loadEv"), MT_ROLE_PROGRAM); /* C++ */
    CU_ASSERT_EQUAL(role("_ZN3app4mainEv"), MT_ROLE_PROGRAM);
}

static void standard_libraries_fold(void)
{
    CU_ASSERT_EQUAL(role("_ZNSt6vectorIiSaIiEE9push_backERKi"), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role("_Z4makeIiESt6vectorIT_SaIS1_EEv"), MT_ROLE_PROGRAM); /* only returns a vector */
    CU_ASSERT_EQUAL(role("_ZN4core3fmt5write17h0123456789abcdefE.llvm.12"), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role("_RNvNtCs1234_5alloc3fmt6format"), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role("__rust_alloc"), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role("_ZN3std2rt10lang_start17h0123456789abcdefE"), MT_ROLE_LIBRARY);
    CU_ASSERT_EQUAL(role("_ZN3app4main17h0123456789abcdefE"), MT_ROLE_MAIN);
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(wrappers_are_matched_whole),
    UNIT_TEST(libc_shows_only_what_was_called),
    UNIT_TEST(a_program_may_use_the_runtimes_names),
    UNIT_TEST(standard_libraries_fold),
    CU_TEST_INFO_NULL,
};
