/* A library replaces some forms of new and delete. The tracer's forms come first, and must step back. */
#include "keep.h"

void use_own_new(void);

int main(void)
{
    use_own_new();
    return ok();
}
