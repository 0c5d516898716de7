/* variables.h: what a module's files say about its data: variables, vtables and classes. Everything returned
 * lives as long as the mt_symbols. */
#pragma once

#include "symbols/symbols.h"
#include "symbols/type.h"

struct mt_variable {
    const char *name;           /* short, with its namespace, class or function */
    uint64_t id;                /* tells it from the module's other variables of its kind */
    const struct mt_type *type; /* NULL without debug information */
    uint64_t offset;            /* in it, of the address that was asked about */
    uint64_t end;               /* the first address past it, or past this piece of it */
};

/* What the module's files here can tell, whatever is embedded. */
enum mt_module_state mt_variables_source(struct mt_symbols *symbols, const struct mt_module *module);

/* Finds the variable that covers an address, or an offset in the module's thread-local data. */
bool mt_variable_find(struct mt_symbols *symbols, const struct mt_module *module, uint64_t address,
                      bool is_thread_local, struct mt_variable *variable);

/* The full name of the class whose vtable covers `address`, or NULL. `rtti_name` is mangled, or "". */
const char *mt_vtable_class(struct mt_symbols *symbols, const struct mt_module *module, uint64_t address,
                            const char *rtti_name);

/* The class with that full name, or NULL if the module's debug information has none, or several. */
const struct mt_type *mt_class_find(struct mt_symbols *symbols, const struct mt_module *module,
                                    const char *name);
