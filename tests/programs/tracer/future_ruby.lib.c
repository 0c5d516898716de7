#include <stdlib.h>

const char ruby_version[] = "9.0.0";
const int ruby_patchlevel = 0;

int rb_profile_frames(void);
int rb_profile_frames(void)
{
    void *volatile block = malloc(200);
    free(block);
    return 0;
}
