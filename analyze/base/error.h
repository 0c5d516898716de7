/* error.h: a failure's message for the user. Only main() prints it. */
#pragma once

struct mt_error {
    char message[1024];
};

/* Sets the message and returns `code`, a negative errno. */
int mt_fail(struct mt_error *err, int code, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* As mt_fail(), followed by ": " and the system's message for `code`. */
int mt_fail_errno(struct mt_error *err, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
