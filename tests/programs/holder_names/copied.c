#include "settings.h"

#include <stdlib.h>

int main(void)
{
    settings.theme = calloc(1, sizeof *settings.theme);
    return 0;
}
