#include "cli/report/page_process.h"

#include "cli/progress.h"
#include "model/analysis.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NAP_US = 5000 };

struct mt_page_news {
    _Atomic double progress;
    int result;
    struct mt_error error;
};

static void share_progress(double fraction, void *news)
{
    ((struct mt_page_news *)news)->progress = fraction;
}

static int work(struct mt_page_news *news, int go_fd, struct mt_runs *runs, struct mt_query query,
                mt_page_fn *write, void *context)
{
    query.progress = share_progress;
    query.progress_context = news;
    struct mt_profile *profile;
    int rc = mt_profile_build(runs, &query, &profile, &news->error);
    return rc < 0 || read(go_fd, &(char){0}, 1) != 1 ? rc : write(profile, context, &news->error);
}

int mt_page_process_start(struct mt_page_process *page, struct mt_runs *runs, const struct mt_query *query,
                          mt_page_fn *write, void *context, struct mt_error *err)
{
    int ends[2];
    signal(SIGCHLD, SIG_DFL);
    page->news = mmap(NULL, sizeof *page->news, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page->news == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        (page->pid = fork()) < 0)
        return mt_fail_errno(err, -errno, "cannot start a process for the page");
    close(ends[page->pid == 0]);
    if (page->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        *page->news = (struct mt_page_news){.result = -ENOMEM, .error = {"the page was not written"}};
        page->news->result = work(page->news, ends[0], runs, *query, write, context);
        _exit(0);
    }
    page->go_fd = ends[1];
    return 0;
}

static int await(const struct mt_page_process *page)
{
    struct mt_query shown = {0};
    struct mt_progress progress;
    mt_progress_attach(&progress, &shown);
    int status = 0;
    pid_t ended = 0;
    while (shown.progress && page->news->progress < 1 && !(ended = waitpid(page->pid, &status, WNOHANG))) {
        shown.progress(page->news->progress, shown.progress_context);
        g_usleep(NAP_US);
    }
    if (shown.progress)
        shown.progress(1, shown.progress_context);
    send(page->go_fd, "", 1, MSG_NOSIGNAL);
    if (!ended)
        waitpid(page->pid, &status, 0);
    return status;
}

static void release(const struct mt_page_process *page)
{
    close(page->go_fd);
    munmap(page->news, sizeof *page->news);
}

int mt_page_process_finish(struct mt_page_process *page, struct mt_error *err)
{
    int status = await(page), rc = page->news->result;
    if (WIFSIGNALED(status))
        rc = mt_fail(err, -EINTR, "the process that was making the page was killed: %s",
                     WTERMSIG(status) == SIGKILL ? "most likely, memory ran out"
                                                 : g_strsignal(WTERMSIG(status)));
    else if (rc < 0)
        *err = page->news->error;
    release(page);
    return rc;
}

void mt_page_process_cancel(struct mt_page_process *page)
{
    kill(page->pid, SIGKILL);
    waitpid(page->pid, NULL, 0);
    release(page);
}
