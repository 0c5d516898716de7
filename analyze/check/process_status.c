/* process_status.c: sorts a run's processes into judged, only listed and in doubt, so that no pass is false.
 */
#include "check/result_private.h"

#include "base/text.h"
#include "check/process_tree.h"
#include "common/process_rules.h"
#include "model/warnings.h"
#include "replay/scan_results.h"

struct court {
    struct mt_judgement *judgement;
    const struct mt_gate *gate;
    const struct mt_trace *trace;
    struct mt_kin kin;
    GPtrArray *unscanned; /* "suite (forked, left through _exit)" */
    bool began_paused;
    const char *executable; /* of the last judged process */
};

const struct mt_image **mt_fates_images(const struct mt_trace *trace, const struct mt_profile *profile)
{
    const struct mt_image **images = g_new(const struct mt_image *, profile->process_count);
    for (size_t i = 0; i < profile->process_count; i++)
        images[i] = mt_map_pointer(mt_map_get(&trace->by_number, profile->processes[i].number));
    return images;
}

static void list_once(GPtrArray *names, const char *name)
{
    g_autofree char *text = mt_text_printable(name);
    if (!g_ptr_array_find_with_equal_func(names, text, g_str_equal, NULL))
        g_ptr_array_add(names, g_steal_pointer(&text));
}

/* By the name that was typed: sh, not dash. */
static void list_not_judged(struct court *court, const char *typed)
{
    g_autofree char *name = g_path_get_basename(typed);
    list_once(court->judgement->not_judged, name);
}

static void list_unscanned(struct court *court, const struct mt_process *process, const char *why)
{
    g_autofree char *entry = g_strdup_printf("%s (%s)", process->name, why);
    list_once(court->unscanned, entry);
}

static bool is_death_test(const struct mt_process *process)
{
    for (const char *const *word = process->command; *word; word++)
        if (g_str_has_prefix(*word, "--gtest_internal_run_death_test="))
            return true;
    return false;
}

/* Why it is no fault that a process has no last scan; or NULL. */
static const char *excuse_of(struct court *court, const struct mt_process *process,
                             const struct mt_image *image)
{
    if (image->leaks_turned_off)
        return "__lsan_is_turned_off";
    if (process->ending == MT_ENDING_EXEC)
        return process->forked ? "forked, left through exec" : "left through exec";
    if (is_death_test(process))
        return "death test";
    if (process->ending == MT_ENDING_EXIT && process->forked)
        return "forked, left through _exit";
    if (mt_kin_was_killed(&court->kin, image))
        return "killed by the suite";
    /* That is how death tests work, and only its parent knows what was expected. */
    return process->ending == MT_ENDING_UNKNOWN && process->forked && mt_kin_parent_passed(&court->kin, image)
               ? "forked, died; its parent passed"
               : NULL;
}

static void explain_missing_scan(struct court *court, const struct mt_process *process,
                                 const struct mt_image *image)
{
    struct mt_judgement *judgement = court->judgement;
    const char *excuse = excuse_of(court, process, image);
    if (process->scan.failure)
        mt_judgement_doubt(judgement, process->name, "its leak scan failed: %s",
                           mt_verdicts_failure(process->scan.failure));
    else if (excuse)
        list_unscanned(court, process, excuse);
    else if (process->ending == MT_ENDING_RUNNING)
        mt_judgement_doubt(judgement, process->name, "pid %d is still running, so it has had no leak scan",
                           process->pid);
    else if (process->ending == MT_ENDING_EXIT)
        mt_judgement_doubt(judgement, process->name, "left through _exit before its leak scan");
    else if (process->signal)
        mt_judgement_doubt(judgement, process->name, "died of signal %d (%s) before its leak scan",
                           process->signal, g_strsignal(process->signal));
    else
        mt_judgement_doubt(judgement, process->name,
                           "died before its leak scan: it crashed, or was killed from outside");
}

static void doubt_obstacle(struct court *court, const char *subject, const struct mt_trace_obstacle *obstacle)
{
    mt_judgement_doubt(court->judgement, subject, "%s %s", obstacle->path,
                       mt_warnings_obstacle(obstacle->kind));
}

/* Returns whether it found a fault, which then explains any missing scan too. */
static bool doubt_recording(struct court *court, const struct mt_process *process,
                            const struct mt_image *image)
{
    g_autofree char *count = mt_text_count((double)process->lost_events);
    g_autofree char *why = mt_warnings_fault(image->fault);
    if (image->obstacle.kind)
        doubt_obstacle(court, process->name, &image->obstacle);
    else if (process->lost_events)
        mt_judgement_doubt(court->judgement, process->name, "lost %s events: %s", count, why);
    else if (process->damaged)
        mt_judgement_doubt(court->judgement, process->name, "some of its events cannot be read");
    return image->obstacle.kind || process->lost_events || process->damaged;
}

/* Under `check` the tracer has applied the rules. A kept trace may be judged under narrower ones. */
static bool is_ruled_out(const struct mt_config *rules, const struct mt_process *process)
{
    const char *typed = process->command[0] ? process->command[0] : "";
    struct mt_candidate candidate = {process->executable, typed, .is_command = true};
    return !rules->judge && (rules->only.text[0] || rules->ignore.text[0]) &&
           !mt_process_rules_wants(rules, &candidate);
}

static bool judge_process(struct court *court, const struct mt_process *process, const struct mt_image *image)
{
    struct mt_judgement *judgement = court->judgement;
    if (!(process->options & MT_OPTION_LEAKS) || is_ruled_out(court->gate->rules, process)) {
        list_not_judged(court,
                        process->command[0] && *process->command[0] ? process->command[0] : process->name);
        return false;
    }
    if (!doubt_recording(court, process, image) && !process->scan.is_last)
        explain_missing_scan(court, process, image);
    if (!process->scan.has_verdicts || image->obstacle.kind)
        return false;
    if (process->scan.flags & MT_SCAN_REGISTERS_UNREAD)
        mt_judgement_note(judgement,
                          "A thread of %s could not be paused: its whole stack was scanned, and its "
                          "registers were not read",
                          process->name);
    if (process->options & MT_OPTION_PAUSED)
        mt_judgement_note(judgement, "Recording began paused: what was allocated while it was is not judged");
    judgement->reachable_bytes += (double)process->scan.reachable_bytes;
    judgement->several_programs |= court->executable && !g_str_equal(court->executable, process->executable);
    court->began_paused |= (process->options & MT_OPTION_PAUSED) != 0;
    judgement->judged_any = true;
    court->executable = process->executable;
    return true;
}

static void judge_stranger(const char *path, void *context)
{
    struct court *court = context;
    g_autofree char *name = g_path_get_basename(path);
    if (mt_kin_deserves_judging(path, court->gate->rules))
        mt_judgement_doubt(court->judgement, name,
                           "was started but not traced: it is statically linked or setuid, or was given an "
                           "environment without the tracer");
    else
        list_not_judged(court, path);
}

static void judge_run(struct court *court)
{
    const struct mt_trace *trace = court->trace;
    struct mt_judgement *judgement = court->judgement;
    for (guint i = 0; i < trace->launches->len; i++) {
        const struct mt_trace_obstacle *obstacle =
            &g_array_index(trace->launches, struct mt_launch, i).obstacle;
        g_autofree char *name = g_path_get_basename(obstacle->path);
        if (obstacle->kind && mt_kin_deserves_judging(obstacle->path, court->gate->rules))
            doubt_obstacle(court, name, obstacle);
    }
    uint64_t untraced = mt_guarded_load(&trace->file.header.untraced_processes);
    g_autofree char *why = mt_warnings_fault(mt_guarded_load(&trace->file.header.fault));
    /* Where the trace itself is at fault, a program's absence says nothing about the program. */
    if (!untraced && !trace->damage)
        mt_kin_each_stranger(&court->kin, judge_stranger, court);
    if (untraced)
        mt_judgement_doubt(judgement, "trace", "lacks %" G_GUINT64_FORMAT " of the run's processes: %s",
                           untraced, why);
    if (trace->damage)
        mt_judgement_doubt(judgement, "trace", "is damaged: %s", trace->damage);
    if (court->began_paused && judgement->profile->heaps[0].totals[MT_METRIC_ALLOCATED].blocks == 0)
        mt_judgement_doubt(judgement, "run", "nothing was judged: recording was paused throughout");
    if (!court->executable)
        mt_judgement_doubt(judgement, "run", "nothing was judged%s",
                           judgement->doubts->len || court->unscanned->len || !judgement->not_judged->len ? ""
                           : court->gate->rules->judge
                               ? ": no test program ran, or only programs that are installed on the system "
                                 "or ruled out; see --only"
                               : ": record with `memtrace check --out` or MEMTRACE_OPTS=leaks=1");
}

void mt_fates_judge(struct mt_judgement *judgement, const struct mt_gate *gate, const struct mt_trace *trace,
                    const struct mt_image *const *images)
{
    const struct mt_profile *profile = judgement->profile;
    g_autoptr(GPtrArray) unscanned = g_ptr_array_new_with_free_func(g_free);
    struct court court = {.judgement = judgement, .gate = gate, .trace = trace, .unscanned = unscanned};
    mt_kin_init(&court.kin, trace);
    for (size_t i = gate->pid ? profile->process_count - 1 : 0; i < profile->process_count; i++)
        judgement->judged[i] = judge_process(&court, &profile->processes[i], images[i]);
    if (!gate->pid)
        judge_run(&court);
    else if (judgement->not_judged->len)
        mt_judgement_doubt(judgement, judgement->not_judged->pdata[0], "was not recorded for a leak check");
    mt_kin_clear(&court.kin);
    if (unscanned->len) {
        g_ptr_array_add(unscanned, NULL);
        g_autofree char *list = g_strjoinv(", ", (char **)unscanned->pdata);
        mt_judgement_note(judgement, "Not scanned: %s", list);
    }
}
