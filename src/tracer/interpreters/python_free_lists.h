/* python_free_lists.h: Python keeps dead tuples, lists, dicts and numbers for reuse, and the allocator sees
 * neither their end nor their new start. A leak would then be shown at whichever line last found such a list
 * empty, usually one that makes only temporaries. So these objects are really freed. */
#pragma once

/* For the runtime that has just been adopted. */
void mt_python_free_lists_bypass(void);
