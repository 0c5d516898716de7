/* check_flags.h: the command lines of `memtrace check` and `memtrace verdict`. */
#pragma once

#include "check/result.h"
#include "cli/flags.h"

enum mt_generate { MT_GENERATE_NONE, MT_GENERATE_AS_GIVEN, MT_GENERATE_LSAN, MT_GENERATE_VALGRIND };

typedef struct mt_check_request {
    GString *options; /* for MEMTRACE_OPTS. It is first, for the flags of `run` */
    struct mt_check_config config;
    const char *junit_path;
    enum mt_generate generate;
    bool quiet;
    bool has_files; /* of suppressions, among the flags */
} mt_check_request;

struct mt_check_request mt_check_request_new(void);
void mt_check_request_clear(struct mt_check_request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mt_check_request, mt_check_request_clear)

/* Their request is a struct mt_check_request. Parsing reads the suppression files that the flags name. */
struct mt_flag_set mt_check_flag_set(void);
struct mt_flag_set mt_verdict_flag_set(void);

/* Once all flags are taken: sets the process rules, and reads the files that the environment names. */
int mt_check_request_finish(struct mt_check_request *request, struct mt_error *err);
