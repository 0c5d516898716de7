#include "tracer/tracer.h"

static struct mt_unforked not_started;

_Thread_local struct mt_thread mt_thread __attribute__((tls_model("initial-exec")));
struct mt_tracer mt_tracer = {.unforked = &not_started};
