#include "replay/ceiling.h"

#include <math.h>

/* An excess that chance cannot explain shows that the limit does not apply: some allocators hand out small
 * blocks without touching them, or from a mapped file. */
static double explicable(const struct mt_ceiling *ceiling, double excess_bytes)
{
    static const double sigmas = 4;
    if (excess_bytes <= 0)
        return 0;
    double least = mt_gamma_quantile(ceiling->estimated_bytes, fmax(ceiling->variance, 0), -sigmas);
    return excess_bytes < ceiling->estimated_bytes - least ? excess_bytes : 0;
}

void mt_ceiling_update(struct mt_ceiling *ceiling)
{
    double excess_bytes = 0;
    if (ceiling->resident_bytes > 0)
        excess_bytes = explicable(ceiling, ceiling->touched_bytes - ceiling->resident_bytes);
    if (ceiling->mapped_bytes > 0)
        excess_bytes =
            MAX(excess_bytes, explicable(ceiling, ceiling->estimated_bytes - ceiling->mapped_bytes));
    ceiling->cut = excess_bytes > 0 ? excess_bytes / ceiling->estimated_bytes : 0;
}
