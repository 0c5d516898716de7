/* runtime_settings.h: what other libraries must be told, so that a program runs and can be checked. */
#pragma once

#define MT_ASAN_OPTIONS "verify_asan_link_order=0"

/* For a leak check, unless the user has set them. Before 2.76 GLib carves small blocks out of large ones, and
 * it leaves old pointers in its containers. */
static const struct {
    const char *name, *value;
} mt_leak_check_variables[] = {{"G_SLICE", "always-malloc"}, {"G_DEBUG", "gc-friendly"}};
