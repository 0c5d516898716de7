#include "check/result.h"

#include "base/text.h"
#include "check/result_private.h"
#include "report/wording.h"

#include <errno.h>

static void free_doubt(void *pointer)
{
    struct mt_doubt *doubt = pointer;
    g_free(doubt->subject);
    g_free(doubt->reason);
    g_free(doubt);
}

static gboolean same_doubt(const void *left, const void *right)
{
    const struct mt_doubt *a = left, *b = right;
    return g_str_equal(a->subject, b->subject) && g_str_equal(a->reason, b->reason);
}

static void add_once(GPtrArray *items, void *item, GEqualFunc equal, GDestroyNotify discard)
{
    if (g_ptr_array_find_with_equal_func(items, item, equal, NULL))
        discard(item);
    else
        g_ptr_array_add(items, item);
}

G_GNUC_PRINTF(1, 0) static char *printable_line(const char *format, va_list arguments)
{
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    return mt_text_printable(line);
}

void mt_check_result_add_doubt(struct mt_check_result *result, const char *subject, const char *format, ...)
{
    struct mt_doubt *doubt = g_new(struct mt_doubt, 1);
    va_list arguments;
    va_start(arguments, format);
    *doubt = (struct mt_doubt){mt_text_printable(subject), printable_line(format, arguments)};
    va_end(arguments);
    add_once(result->doubts, doubt, same_doubt, free_doubt);
}

void mt_check_result_add_note(struct mt_check_result *result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_once(result->notes, printable_line(format, arguments), g_str_equal, g_free);
    va_end(arguments);
}

/* A suppression by name cannot match a frame that has none. */
static void note_lost_names(struct mt_check_result *result)
{
    const struct mt_profile *profile = result->profile;
    for (size_t i = 0; i < profile->mapping_count && mt_check_result_fails(result); i++) {
        const struct mt_module *module = profile->mappings[i].module;
        if (module->state >= MT_MODULE_MISSING && strchr(module->identity.path, '/'))
            mt_check_result_add_note(result, "%s has been %s since it ran, so its frames have no names",
                                     module->identity.path,
                                     module->state == MT_MODULE_MISSING ? "removed" : "rebuilt");
        if (module->problem)
            mt_check_result_add_note(result, "frames in %s lack debug information that cannot be read: %s",
                                     module->identity.path, module->problem);
    }
}

/* Such an interpreter's own leaks cannot be told from its tests'. */
static void note_unread_interpreters(struct mt_check_result *result)
{
    g_auto(GStrv) lines = mt_wording_unread_interpreters(result->profile);
    for (char **line = lines; *line; line++)
        mt_check_result_add_note(result, "%s", *line);
}

/* Suppressions name the frames that --alloc-fn takes away. */
static int build_unfolded(struct mt_runs *runs, const struct mt_profile *profile, struct mt_query query,
                          struct mt_profile **unfolded, struct mt_error *err)
{
    query.alloc_fn_regexes = NULL;
    int rc = mt_profile_build(runs, &query, unfolded, err);
    if (rc < 0 || ((*unfolded)->leaked_block_count == profile->leaked_block_count &&
                   (*unfolded)->process_count == profile->process_count))
        return rc;
    mt_profile_free(*unfolded);
    return mt_fail(err, -EAGAIN, "the trace changed while it was judged");
}

int mt_check_result_make(struct mt_runs *runs, const struct mt_check_config *config,
                         struct mt_check_result *result, struct mt_error *err)
{
    bool retained = config->reachable || config->max_retained_bytes != MT_NO_LIMIT;
    struct mt_query query = {
        .heap = MT_QUERY_ALLOCATORS,
        .pid = config->pid,
        .metrics = 1U << MT_METRIC_LEAKED | (unsigned)retained << MT_METRIC_RETAINED |
                   (unsigned)(config->max_peak_bytes != MT_NO_LIMIT) << MT_METRIC_PEAK |
                   (unsigned)(config->all_tests || config->all_stacks) << MT_METRIC_ALLOCATED,
        .leaked_blocks = true,
        .alloc_fn_regexes = config->alloc_fns ? (const char *const *)config->alloc_fns->pdata : NULL,
    };
    struct mt_profile *profile;
    int rc = mt_profile_build(runs, &query, &profile, err);
    if (rc < 0)
        return rc;
    struct mt_profile *unfolded = profile;
    if (query.alloc_fn_regexes && *query.alloc_fn_regexes &&
        (rc = build_unfolded(runs, profile, query, &unfolded, err)) < 0) {
        mt_profile_free(profile);
        return rc;
    }
    *result = (struct mt_check_result){
        .profile = profile,
        .unfolded = unfolded,
        .reported_unfolded = g_new0(bool, unfolded->row_count),
        .unloaded = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref),
        .judged = g_new0(bool, profile->process_count),
        .excused = g_new0(bool, profile->process_count),
        .titles = mt_findings_title_processes(profile),
        .suppressed = g_new0(bool, profile->leaked_block_count),
        .reported = g_new0(bool, profile->row_count),
        .tests = g_ptr_array_new_with_free_func(mt_finding_free),
        .failures = g_ptr_array_new_with_free_func(mt_finding_free),
        .reachable = g_ptr_array_new_with_free_func(mt_finding_free),
        .over_limit = g_ptr_array_new_with_free_func(mt_finding_free),
        .doubts = g_ptr_array_new_with_free_func(free_doubt),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .not_judged = g_ptr_array_new_with_free_func(g_free),
    };
    const struct mt_trace *trace = mt_runs_trace(runs, 0);
    g_autofree const struct mt_image **images = mt_check_images(trace, profile);
    mt_check_process_status(result, config, trace, images);
    g_autofree struct mt_amount *leaked = mt_check_apply_suppressions(result, config, images);
    mt_findings_add_leaks(result, config, leaked, images);
    mt_findings_add_over_limit(result, config, MT_METRIC_RETAINED, config->max_retained_bytes);
    mt_findings_add_over_limit(result, config, MT_METRIC_PEAK, config->max_peak_bytes);
    note_lost_names(result);
    note_unread_interpreters(result);
    return 0;
}

void mt_check_result_clear(struct mt_check_result *result)
{
    if (result->unfolded != result->profile)
        mt_profile_free(result->unfolded);
    mt_profile_free(result->profile);
    g_free(result->reported_unfolded);
    g_ptr_array_unref(result->unloaded);
    g_free(result->judged);
    g_free(result->excused);
    g_ptr_array_unref(result->titles);
    g_free(result->suppressed);
    g_free(result->reported);
    g_ptr_array_unref(result->tests);
    g_ptr_array_unref(result->failures);
    g_ptr_array_unref(result->reachable);
    g_ptr_array_unref(result->over_limit);
    g_ptr_array_unref(result->doubts);
    g_ptr_array_unref(result->notes);
    g_ptr_array_unref(result->not_judged);
}
