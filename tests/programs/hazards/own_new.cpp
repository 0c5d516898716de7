/* The executable replaces some forms of new and delete. The other forms must still reach them. */
#include "own_new.h"

int main()
{
    use_own_new();
    return ok();
}
