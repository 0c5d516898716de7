#pragma once

struct theme {
    long colors[5];
};

extern struct settings {
    long version;
    struct theme *theme;
} settings;
