/* condensed.h: the part of a replay that starts it from a checkpoint. */
#pragma once

#include "model/replay.h"

/* Brings a replay to the end of its image's condensed history, unless it has been there. One that the
 * condenser has overtaken starts again, but its accounts keep their indexes. */
void mt_condensed_replay(struct mt_replay *replay);
