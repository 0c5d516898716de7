#include "report/string_table.h"

#include "base/text.h"

struct mt_string_table mt_string_table_new(void)
{
    return (struct mt_string_table){g_hash_table_new(g_str_hash, g_str_equal),
                                    g_ptr_array_new_with_free_func(g_free)};
}

void mt_string_table_clear(struct mt_string_table *table)
{
    g_hash_table_unref(table->numbers);
    g_ptr_array_unref(table->texts);
}

uint32_t mt_string_table_add(struct mt_string_table *table, const char *text)
{
    void *number;
    if (g_hash_table_lookup_extended(table->numbers, text, NULL, &number))
        return GPOINTER_TO_UINT(number);
    char *copy = g_strdup(text);
    g_hash_table_insert(table->numbers, copy, GUINT_TO_POINTER(table->texts->len));
    g_ptr_array_add(table->texts, copy);
    return table->texts->len - 1;
}

uint32_t mt_string_table_add_printable(struct mt_string_table *table, const char *untrusted)
{
    g_autofree char *text = mt_text_printable(untrusted ? untrusted : "");
    return mt_string_table_add(table, text);
}

uint32_t mt_string_table_add_pair(struct mt_string_table *table, uint32_t first, uint32_t second,
                                  gboolean *is_new)
{
    char text[24];
    g_snprintf(text, sizeof text, "%x %x", first, second);
    guint count = table->texts->len;
    uint32_t number = mt_string_table_add(table, text);
    if (is_new)
        *is_new = number == count;
    return number;
}
