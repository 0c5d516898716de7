#include "lose.h"

#include <glib.h>

static void run_case(const void *bytes)
{
    if (bytes)
        lose(GPOINTER_TO_SIZE(bytes));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/buffers/one", GSIZE_TO_POINTER(101), run_case);
    g_test_add_data_func("/buffers/tidy", NULL, run_case);
    g_test_add_data_func("/buffers/two", GSIZE_TO_POINTER(102), run_case);
    g_test_add_data_func("/other/deep/three", GSIZE_TO_POINTER(103), run_case);
    int status = g_test_run();
    lose(104);
    return status;
}
