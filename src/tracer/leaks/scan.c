#include "tracer/leaks/scan.h"

#include "common/syscall.h"
#include "tracer/events/events.h"
#include "tracer/leaks/survey.h"
#include "tracer/leaks/unseen.h"
#include "tracer/process/children.h"
#include "tracer/process/mappings.h"
#include "tracer/process/resident_mappings.h"

struct work {
    struct mt_scan *scan;
    struct mt_writer *writer;
    struct mt_survey survey;
};

bool mt_scan_is_possible(void)
{
    return mt_tracer.config.mode == MT_MODE_EXACT && mt_mappings_are_kept() &&
           MT_SYSCALL(SYS_getpid) == mt_tracer.pid;
}

static int judge_blocks(struct work *work)
{
    struct mt_survey *survey = &work->survey;
    int rc = mt_survey_mark(survey, NULL, NULL);
    if (rc < 0)
        return rc;
    if (work->scan->counts_new)
        work->scan->new_bytes = mt_classify_take_new_bytes(&survey->classification, &survey->index);
    work->scan->leaked_bytes = survey->classification.leaked_bytes;
    work->scan->leaked_blocks = survey->classification.lost.count;
    return mt_classify_write(&survey->classification, &survey->marker, work->writer);
}

static enum mt_scan_failure scan_memory(struct work *work)
{
    struct mt_survey *survey = &work->survey;
    int rc = mt_survey_pause(survey, work->scan->conclude);
    mt_unseen_check_all();
    if (rc == 0) {
        rc = mt_readable_open(&survey->readable);
        rc = rc < 0 ? rc : judge_blocks(work);
        mt_readable_close(&survey->readable);
    }
    mt_survey_free(survey);
    return rc == 0         ? MT_SCAN_WHOLE
           : rc == -ENOMEM ? MT_SCAN_NO_MEMORY
           : rc == -ENOSPC ? MT_SCAN_NO_ROOM
                           : MT_SCAN_NO_PROC;
}

static void scan_on_private_stack(void *argument)
{
    struct work *work = argument;
    struct mt_scan *scan = work->scan;
    struct mt_writer *writer = work->writer = mt_writer_enter(&writer);
    bool has_begun = writer && mt_events_ready(writer);
    scan->failure = MT_SCAN_NO_ROOM;
    if (has_begun) {
        MT_EVENT(writer, MT_RECORD_SCAN_BEGIN, scan->occasion);
        scan->failure = scan_memory(work);
        mt_resident_mappings_write(&writer->definitions);
        if (scan->occasion == MT_SCAN_AT_EXIT && mt_tracer.config.judge)
            mt_children_note_unreaped(&writer->definitions);
        if (mt_events_catch_up(writer, mt_events_tick(), 0))
            MT_EVENT(writer, MT_RECORD_SCAN, scan->occasion,
                     work->survey.are_registers_unread ? MT_SCAN_REGISTERS_UNREAD : 0, scan->failure,
                     work->survey.classification.reachable_bytes,
                     work->survey.classification.reachable_blocks, scan->leaked_blocks);
        else
            scan->failure = MT_SCAN_NO_ROOM;
    }
    if (writer)
        mt_writer_leave(writer);
    if (scan->conclude)
        scan->conclude(scan, scan->context);
    if (has_begun)
        mt_resume_threads(&work->survey.pause);
}

void mt_scan_run(struct mt_scan *scan)
{
    struct work work = {.scan = scan, .survey.through = scan->through};
    scan->failure = MT_SCAN_NO_MEMORY;
    mt_survey_run(&work.survey, scan->occasion == MT_SCAN_AT_EXIT, scan_on_private_stack, &work);
}
