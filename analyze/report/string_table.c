#include "report/string_table.h"

#include "base/text.h"

struct mt_numbering mt_numbering_new(void)
{
    return (struct mt_numbering){g_hash_table_new(g_str_hash, g_str_equal),
                                 g_ptr_array_new_with_free_func(g_free)};
}

void mt_numbering_clear(struct mt_numbering *numbering)
{
    g_hash_table_unref(numbering->numbers);
    g_ptr_array_unref(numbering->texts);
}

uint32_t mt_numbering_add(struct mt_numbering *numbering, const char *text)
{
    void *number;
    if (g_hash_table_lookup_extended(numbering->numbers, text, NULL, &number))
        return GPOINTER_TO_UINT(number);
    char *copy = g_strdup(text);
    g_hash_table_insert(numbering->numbers, copy, GUINT_TO_POINTER(numbering->texts->len));
    g_ptr_array_add(numbering->texts, copy);
    return numbering->texts->len - 1;
}

uint32_t mt_numbering_printable(struct mt_numbering *numbering, const char *untrusted)
{
    g_autofree char *text = mt_text_printable(untrusted ? untrusted : "");
    return mt_numbering_add(numbering, text);
}

uint32_t mt_numbering_pair(struct mt_numbering *numbering, uint32_t first, uint32_t second, gboolean *is_new)
{
    char text[24];
    g_snprintf(text, sizeof text, "%x %x", first, second);
    guint count = numbering->texts->len;
    uint32_t number = mt_numbering_add(numbering, text);
    if (is_new)
        *is_new = number == count;
    return number;
}
