#include "symbols/short_name.h"
#include "unit.h"

#include <glib.h>

static void check(const char *function, const char *expected)
{
    g_autofree char *once = mt_short_name(function);
    g_autofree char *twice = mt_short_name(once);
    if (!g_str_equal(once, expected))
        fprintf(stderr, "%s became %s\n", function, once);
    CU_ASSERT_STRING_EQUAL(once, expected);
    CU_ASSERT_STRING_EQUAL(twice, expected);
}

static void clones_lose_their_suffix(void)
{
    check("grow", "grow");
    check("grow.isra.0", "grow");
    check("grow.part.0.constprop.12.cold", "grow");
    check("grow.llvm.81723", "grow");
    check("main.partition", "main.partition");
    check("grow(int) [clone .isra.0] [clone .cold]", "grow");
}

static void cxx_loses_arguments_and_parameters(void)
{
    check("std::vector<int, std::allocator<int> >::push_back(int const&)", "std::vector::push_back");
    check("Shelf::name[abi:cxx11]() const &", "Shelf::name");
    check("std::__cxx11::basic_string<char>::~basic_string()", "std::basic_string::~basic_string");
    check("shop::(anonymous namespace)::Till::open(void (*)(int))", "shop::Till::open");
    check("pick<(3)<(4), ((5)>(2))>(int)", "pick");
    check("call<&(A::operator<(A const&) const), &A::operator>>(int)", "call");
    check("non-virtual thunk to Shelf::stock()", "non-virtual thunk to Shelf::stock");
}

static void operators_keep_their_sign(void)
{
    check("Shelf<int>::operator<(Shelf<int> const&) const", "Shelf::operator<");
    check("std::operator<< <std::char_traits<char> >(std::ostream&, char const*)", "std::operator<<");
    check("operator< <int>(A<int>, A<int>)", "operator<");
    check("A::operator<=>(A const&)", "A::operator<=>");
    check("A::operator->() const", "A::operator->");
    check("A::operator()<int>(int)", "A::operator()");
    check("A::operator[](unsigned long)", "A::operator[]");
    check("A::operator std::vector<int>() const", "A::operator std::vector");
    check("operator new[](unsigned long)", "operator new[]");
    check("cooperator<int>(int)", "cooperator");
}

static void lambdas_stay_apart(void)
{
    check("trade(int)::{lambda(std::vector<int>&)#2}::operator()(std::vector<int>&) const",
          "trade::{lambda#2}");
    check("A::f() const::{lambda(auto:1)#1}::operator()<int>(int) const", "A::f::{lambda#1}");
    check("trade()::$_0::operator()(int) const", "trade::$_0::operator()");
}

static void rust_paths_name_their_owner(void)
{
    check("app::grow::h0123456789abcdef", "app::grow");
    check("app::main::{{closure}}", "app::main::{{closure}}");
    check("core::ptr::drop_in_place::<alloc::boxed::Box<dyn Fn() -> u8>>", "core::ptr::drop_in_place");
    check("<app::Shelf<T> as core::clone::Clone>::clone", "app::Shelf::clone");
    check("<&mut app::Shelf as core::fmt::Write>::write_str", "app::Shelf::write_str");
    check("<T as alloc::string::ToString>::to_string", "alloc::string::ToString::to_string");
    check("<alloc::vec::Vec<T> as app::Stock<u8>>::stock", "app::Stock::stock");
    check("<<app::A as app::B>::C as app::D>::f", "app::A::C::f");
    check("<alloc::raw_vec::RawVec<u8>>::grow_one", "alloc::raw_vec::RawVec::grow_one");
    check("alloc::slice::<impl [T]>::to_vec", "alloc::slice::to_vec");
    check("app::<impl core::convert::From<u8> for app::Shelf>::from", "app::from");
    check("<[u8]>::to_vec", "<[u8]>::to_vec");
}

static void any_text_gives_a_name(void)
{
    static const char *const pieces[] = {
        "<", ">", "(", ")", "[", "]", "::", " as ", "operator", "a", "&", ".cold", "->"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 1, 12); count > 0; count--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autofree char *name = mt_short_name(text->str);
        CU_ASSERT(*name && strlen(name) <= text->len);
    }
}

const CU_TestInfo unit_tests[] = {
    UNIT_TEST(clones_lose_their_suffix),
    UNIT_TEST(cxx_loses_arguments_and_parameters),
    UNIT_TEST(operators_keep_their_sign),
    UNIT_TEST(lambdas_stay_apart),
    UNIT_TEST(rust_paths_name_their_owner),
    UNIT_TEST(any_text_gives_a_name),
    CU_TEST_INFO_NULL,
};
