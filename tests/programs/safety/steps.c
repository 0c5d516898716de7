/* steps STEP...: does what its arguments say, in order, and prints "ok". A step may be NAME=NUMBER. */
#define _GNU_SOURCE
#include "../hazards/keep.h"

#include <memtrace/memtrace.h>

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { NOBODY = 65534, HELD = 50000 };

static void *held[HELD];
static char **rest; /* the step under way, and those after it */
static char *self;
static long number;

KEEPER(keep_step, 10, 1000)

NOINLINE void keep_held(void)
{
    for (int i = 0; i < HELD; i++)
        held[i] = malloc(24);
}

static void release(void)
{
    for (size_t i = 0; i < HELD; i++)
        free(held[i * 7919 % HELD]);
}

/* Sizes are random, so that the trace grows by over a byte a call. */
NOINLINE void keep_churned(void)
{
    for (long i = 0; i < number; i++) {
        errno = EDOM;
        CHECK(sink = malloc((size_t)random() % 1000));
        free(sink);
        CHECK(errno == EDOM);
    }
}

static void wait_for_line(void)
{
    CHECK(write(STDOUT_FILENO, "waiting\n", 8) == 8 && read(STDIN_FILENO, &(char){0}, 1) == 1);
}

static void scan(void)
{
    memtrace_check_leaks();
}

static void rest_ms(void)
{
    usleep((useconds_t)number * 1000);
}

/* The child takes the remaining steps. */
static void fork_and_wait(void)
{
    pid_t child = fork();
    if (child != 0) {
        reap(child);
        exit(0);
    }
}

static void exec_self(void)
{
    *rest = self;
    CHECK(execv(self, rest) == 0);
}

static void preload(void)
{
    CHECK(setenv("LD_PRELOAD", getenv("NEXT_PRELOAD"), 1) == 0);
}

static void drop_privileges(void)
{
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
}

static void enter_jail(void)
{
    CHECK(chroot("jail") == 0 && chdir("/") == 0);
}

static void die(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    signal((int)number, SIG_DFL);
    raise((int)number);
}

static void print_descriptors(void)
{
    for (int fd = 0; fd < 1024; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            printf("%d\n", fd);
}

static void reuse_stderr(void)
{
    CHECK(dup2(creat("data", 0600), STDERR_FILENO) == STDERR_FILENO);
}

static void set_limit(int resource, long value)
{
    CHECK(setrlimit(resource, &(struct rlimit){(rlim_t)value, (rlim_t)value}) == 0);
}

static void limit_files(void)
{
    set_limit(RLIMIT_NOFILE, number);
}

static void limit_size(void)
{
    set_limit(RLIMIT_FSIZE, number);
}

/* The heap gets all that it will need first. */
static void use_up_address_space(void)
{
    free(sink = malloc(100000));
    set_limit(RLIMIT_AS, 0);
}

static void remove_filler(void)
{
    CHECK(unlink("filler") == 0);
}

/* From now on, `call` fails if its fourth argument has all the bits of `flags`. */
static void refuse(unsigned call, unsigned flags, unsigned code)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, flags),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, flags, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | code),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void refuse_shared_mappings(void)
{
    refuse(SYS_mmap, MAP_SHARED, ENODEV);
}

static void refuse_fallocate(void)
{
    refuse(SYS_fallocate, 0, (unsigned)number);
}

static const struct step {
    const char *name;
    void (*take)(void);
} steps[] = {
    {"keep", keep_step},
    {"hold", keep_held},
    {"release", release},
    {"churn", keep_churned},
    {"wait", wait_for_line},
    {"scan", scan},
    {"rest-ms", rest_ms},
    {"fork", fork_and_wait},
    {"preload", preload},
    {"exec", exec_self},
    {"setuid", drop_privileges},
    {"chroot", enter_jail},
    {"die", die},
    {"descriptors", print_descriptors},
    {"reuse-stderr", reuse_stderr},
    {"limit-files", limit_files},
    {"limit-size", limit_size},
    {"use-up-address-space", use_up_address_space},
    {"remove-filler", remove_filler},
    {"refuse-shared-mappings", refuse_shared_mappings},
    {"refuse-fallocate", refuse_fallocate},
    {NULL, NULL},
};

int main(int count, char **words)
{
    self = words[0];
    for (rest = words + 1; rest < words + count; rest++) {
        char *value = *rest, *name = strsep(&value, "=");
        const struct step *step = steps;
        while (step->name && strcmp(step->name, name) != 0)
            step++;
        CHECK(step->name);
        number = value ? atol(value) : 0;
        step->take();
    }
    return ok();
}
