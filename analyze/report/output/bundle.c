/* bundle.c: the folder that --bundle writes. */
#include "report/output/formats.h"

#include "report/export/exporters.h"
#include "report/output/output_file.h"
#include "report/wording.h"

#include <errno.h>

static const struct bundled_metric {
    const char *name;
    enum mt_metric metric;
} events[] = {{"retained", MT_METRIC_RETAINED}, {"peak", MT_METRIC_PEAK}, {"allocation", MT_METRIC_ALLOCATED},
              {"leaked", MT_METRIC_LEAKED},     {"cpu", MT_METRIC_CPU},   {"held", MT_METRIC_HELD},
              {"pinned", MT_METRIC_PINNED}};

enum part { FLAMES, ICICLES, STACKS, PART_COUNT };

static int make_folder(const char *path, struct mt_error *err)
{
    return g_mkdir_with_parents(path, 0777) == 0
               ? 0
               : mt_fail_errno(err, -errno, "cannot make the folder %s", path);
}

/* `report` is the tree's own, which this turns from flames to icicles. */
static int write_parts(const struct mt_call_tree *tree, struct mt_report *report, const char *prefix,
                       struct mt_error *err)
{
    static const char *const endings[] = {"flames.svg", "icicles.svg", "stacks.txt"};
    int rc = 0;
    for (enum part part = 0; part < PART_COUNT && rc == 0; part++) {
        g_autofree char *path = g_strdup_printf("%s-%s", prefix, endings[part]);
        struct mt_output_file output;
        rc = mt_output_file_open(path, &output, err);
        if (rc < 0)
            break;
        report->icicle = part == ICICLES;
        if (part == STACKS)
            mt_folded_print(tree, report->forward, output.stream);
        else
            mt_svg_print(tree, output.stream);
        rc = mt_output_file_close(&output, 0, err);
    }
    return rc;
}

static int write_run(struct mt_report report, const char *folder, const char *event, struct mt_error *err)
{
    report.base = NULL;
    report.forward = false;
    int rc = 0;
    for (report.stacks = 0; report.stacks < MT_STACK_STYLE_COUNT && rc == 0; report.stacks++) {
        g_autoptr(mt_call_tree) tree = mt_call_tree_build(&report, MT_BY_FUNCTION);
        mt_call_tree_sort(tree, MT_ORDER_NAME);
        g_autofree char *prefix = g_strdup_printf("%s/%s-%s-%s", folder, report.profile->name, event,
                                                  mt_stack_style_names[report.stacks]);
        rc = write_parts(tree, &report, prefix, err);
    }
    return rc;
}

static int write_diffs(struct mt_report report, const char *folder, const char *event, struct mt_error *err)
{
    g_autofree char *diffs = g_build_filename(folder, "diffs", NULL);
    report.stacks = MT_STACKS_SIMPLIFIED;
    g_autoptr(mt_call_tree) tree = mt_call_tree_build(&report, MT_BY_FUNCTION);
    mt_call_tree_sort(tree, MT_ORDER_NAME);
    int rc = make_folder(diffs, err);
    for (int forward = 0; forward < 2 && rc == 0; forward++) {
        report.forward = forward;
        g_autofree char *prefix =
            g_strdup_printf("%s/%s-vs-%s-%s-simplified-%s-diff", diffs, report.profile->name,
                            report.base->name, event, forward ? "forward" : "backward");
        rc = write_parts(tree, &report, prefix, err);
    }
    return rc;
}

int mt_bundle_write(const struct mt_report *report, const char *folder, struct mt_error *err)
{
    int rc = make_folder(folder, err);
    for (size_t i = 0; i < G_N_ELEMENTS(events) && rc == 0; i++) {
        struct mt_report one = *report;
        one.metric = events[i].metric;
        struct mt_tally total = mt_tally_total(&one);
        bool has_now = !mt_amount_is_empty(&total.now), has_base = !mt_amount_is_empty(&total.base);
        if (has_now)
            rc = write_run(one, folder, events[i].name, err);
        if (rc == 0 && one.base && (has_now || has_base) && mt_wording_can_measure(one.profile, one.metric) &&
            mt_wording_can_measure(one.base, one.metric))
            rc = write_diffs(one, folder, events[i].name, err);
    }
    return rc;
}
