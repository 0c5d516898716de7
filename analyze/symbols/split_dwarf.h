/* split_dwarf.h: with -gsplit-dwarf, a module's unit is a *skeleton* that holds only lines and addresses.
 * Its functions are in a *split unit*: in a .dwo file, in the object file, or in a package (.dwp) of many.
 * The two are matched by their id. libdw is not left to find them, since it reads packages only from 0.191
 * and object files from 0.196, looks in few places, and would block on a FIFO. */
#pragma once

#include "symbols/dwarf_sections.h"
#include "symbols/locate.h"

struct mt_split_dwarf;

struct mt_split_unit {
    Dwarf_Die top;
    uint64_t base_address; /* the skeleton's */
    struct mt_cursor range_lists;
    struct mt_dwarf_view view;
};

/* `sections` are those of the file with the skeletons. All three arguments must outlast the result. */
struct mt_split_dwarf *mt_split_dwarf_new(const struct mt_dwarf_sections *sections,
                                          const struct mt_module_files *files, struct mt_locator *locator);
void mt_split_dwarf_free(struct mt_split_dwarf *split);

/* The name of the file that has the rest of a unit, or NULL if the unit is no skeleton. */
const char *mt_split_dwarf_file_name(Dwarf_Die *unit);

/* NULL if no file has it. Call once for a skeleton; the result lasts as long as `split`. */
const struct mt_split_unit *mt_split_dwarf_find(struct mt_split_dwarf *split, Dwarf_Die *skeleton);

/* dwarf_ranges(), for an entry of `unit`. If that is NULL, the entry is of an ordinary unit. */
ptrdiff_t mt_split_unit_ranges(const struct mt_split_unit *unit, Dwarf_Die *entry, ptrdiff_t at,
                               Dwarf_Addr *base, Dwarf_Addr *low, Dwarf_Addr *high);
