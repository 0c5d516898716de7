/* tracee.c: the registers of a thread that is stopped with ptrace.
 *
 * By the time of a stop, the kernel has forgotten that the thread was in a system call. If it will restart
 * the call, it has already put the first argument back and the pc at the instruction. If not, the result has
 * taken that argument's place. What is missing comes from /proc. */
#include "arch/aarch64/instructions.h"
#include "arch/aarch64/signal_frame.h"
#include "arch/aarch64/stopped_call.h"
#include "arch/ptrace.h"
#include "arch/wake.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/uio.h>
#include <time.h>

enum { BRANCH_TYPE_BITS = 3 << 10 /* in pstate: the next must be a landing pad */ };

/* Register sets that older headers lack */
enum { STREAMING_VECTORS = 0x40b, MATRIX = 0x40c, SHADOW_STACK = 0x410 };

/* How the register sets of SVE and SME start. */
struct scalable_header {
    uint32_t bytes, most_bytes;
    uint16_t vector_bytes, most_vector_bytes, flags, unused;
};

enum { HAS_SCALABLE_REGISTERS = 1 };

/* futex(word, FUTEX_WAIT_PRIVATE, 0, NULL), again and again, on a word that stays 0. */
__asm__(".pushsection .bss\n"
        ".balign 4\n"
        ".Lnever: .zero 4\n"
        ".popsection\n"
        ".pushsection .text\n"
        ".balign 4\n"
        "mt_arch_sleep_for_ever:\n"
        "  adrp x0, .Lnever\n"
        "  add x0, x0, #:lo12:.Lnever\n"
        "  mov x1, #128\n"
        "  mov x2, #0\n"
        "  mov x3, #0\n"
        "  mov x8, #98\n"
        "  svc #0\n"
        "  b mt_arch_sleep_for_ever\n"
        ".popsection");
extern MT_HIDDEN const char mt_arch_sleep_for_ever[];

static int transfer(int request, int tid, int set, const void *data, size_t bytes)
{
    return (int)mt_ptrace(request, tid, set, &(struct iovec){(void *)data, bytes});
}

int mt_tracee_jump(int tid, struct user_regs_struct general, uintptr_t target)
{
    general.pc = target;
    general.pstate &= ~(uint64_t)BRANCH_TYPE_BITS;
    return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &general, sizeof general);
}

/* Decimal, or hexadecimal after 0x. */
static uint64_t take_number(const char **text)
{
    const char *at = *text + (**text == ' ');
    uint64_t value = 0, base = at[0] == '0' && at[1] == 'x' ? 16 : 10;
    for (at += base == 16 ? 2 : 0; (*at >= '0' && *at <= '9') || (*at >= 'a' && *at <= 'f'); at++)
        value = value * base + (uint64_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
    *text = at;
    return value;
}

/* `name` starts with a slash. The text is empty if the file cannot be read. */
static void read_thread_file(int tid, const char *name, char *text, size_t bytes)
{
    char path[48] = "", *start = path + sizeof path / 2;
    memcpy(start, name, strlen(name) + 1);
    for (; tid > 0; tid /= 10)
        *--start = (char)('0' + tid % 10);
    for (const char *folder = "/proc/", *end = folder + strlen(folder); end > folder;)
        *--start = *--end;
    long fd = mt_arch_syscall(SYS_openat, AT_FDCWD, (long)start, O_RDONLY | O_CLOEXEC, 0, 0, 0);
    memset(text, 0, bytes);
    if (fd >= 0) {
        mt_arch_syscall(SYS_read, fd, (long)text, (long)bytes - 1, 0, 0, 0);
        mt_arch_syscall(SYS_close, fd, 0, 0, 0, 0, 0);
    }
}

static uint64_t times_asleep(int tid)
{
    static const char label[] = "\nvoluntary_ctxt_switches:\t";
    char text[8192];
    read_thread_file(tid, "/status", text, sizeof text);
    const char *at = strstr(text, label);
    at = at ? at + strlen(label) : "";
    return take_number(&at);
}

/* The file has a letter or a minus sign first unless the thread is asleep in a call, and that gives zeros. */
bool mt_arch_tracee_glimpse(int tid, struct mt_arch_tracee *tracee)
{
    struct mt_arch_system_call *call = &tracee->waited_in;
    char text[256];
    call->times_asleep = times_asleep(tid);
    read_thread_file(tid, "/syscall", text, sizeof text);
    const char *at = text;
    call->number = take_number(&at);
    for (size_t i = 0; i < MT_COUNT(call->arguments); i++)
        call->arguments[i] = take_number(&at);
    call->sp = take_number(&at);
    call->pc = take_number(&at);
    return *text != 'r';
}

void mt_arch_tracee_before_stop(int tid, struct mt_arch_tracee *tracee)
{
    enum { FIRST_NAP_NS = 25000 };
    for (long nap_ns = FIRST_NAP_NS; !mt_arch_tracee_glimpse(tid, tracee) && nap_ns < MT_GLIMPSE_PATIENCE_NS;
         nap_ns *= 2)
        mt_arch_syscall(SYS_ppoll, 0, 0, (long)&(struct timespec){.tv_nsec = nap_ns}, 0, 0, 0);
}

bool mt_tracee_is_still_in_wait(const struct mt_arch_tracee *tracee)
{
    const struct mt_arch_system_call *call = &tracee->waited_in;
    const struct user_regs_struct *r = &tracee->general;
    return call->pc == r->pc + (tracee->is_before_call ? MT_INSTRUCTION_BYTES : 0) && call->sp == r->sp &&
           call->number == (uint32_t)r->regs[MT_CALL_NUMBER_REGISTER] &&
           memcmp(call->arguments + 1, r->regs + 1, sizeof call->arguments - sizeof *r->regs) == 0;
}

/* For a thread that is just past a call that has failed with EINTR. If it has slept again since it was seen,
 * and not only for the stop, that may have been on another socket. An event loop keeps to one epoll set. */
static bool has_stop_ended_wait(int tid, const struct mt_arch_tracee *tracee)
{
    const struct mt_arch_system_call *call = &tracee->waited_in;
    return mt_tracee_is_still_in_wait(tracee) &&
           (call->number == SYS_epoll_pwait || call->number == SYS_epoll_pwait2 ||
            times_asleep(tid) <= call->times_asleep + 1);
}

int mt_arch_tracee_read(int tid, struct mt_arch_tracee *tracee)
{
    int rc = transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &tracee->general, sizeof tracee->general);
    if (rc < 0)
        return rc;
    uint32_t code[2] = {0};
    mt_ptrace(PTRACE_PEEKTEXT, tid, (long)tracee->general.pc - MT_INSTRUCTION_BYTES, code);
    tracee->is_after_call = code[0] == MT_SYSTEM_CALL;
    tracee->is_before_call = code[1] == MT_SYSTEM_CALL;
    tracee->was_cut_short =
        tracee->is_after_call && (long)tracee->general.regs[0] == -EINTR && has_stop_ended_wait(tid, tracee);
    if (transfer(PTRACE_GETREGSET, tid, NT_ARM_SVE, tracee->sve, sizeof tracee->sve) < 0)
        memset(tracee->sve, 0, sizeof(struct scalable_header));
    rc = transfer(PTRACE_GETREGSET, tid, NT_PRFPREG, &tracee->vectors, sizeof tracee->vectors);
    return rc < 0 ? rc
                  : transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &tracee->thread_pointer, sizeof(uint64_t));
}

static struct scalable_header sve_header_of(const struct mt_arch_tracee *tracee)
{
    struct scalable_header header;
    memcpy(&header, tracee->sve, sizeof header);
    return header;
}

void mt_arch_tracee_describe(const struct mt_arch_tracee *tracee, struct mt_thread_context *context)
{
    const struct user_regs_struct *r = &tracee->general;
    const __uint128_t *vectors = tracee->vectors.vregs;
    *context = (struct mt_thread_context){.registers = {{(uintptr_t)r, (uintptr_t)&r->sp}}, .stack = r->sp};
    memcpy(context->frame.value, r, offsetof(struct user_regs_struct, pstate));
    for (int i = 0; i < 8; i++)
        context->frame.value[MT_REGISTER_D8 + i] = (uintptr_t)vectors[8 + i];
    /* Only the callee-saved vectors are live at a system call, but many are stale. */
    if (tracee->is_before_call || tracee->is_after_call) {
        context->registers[1] = (struct mt_range){(uintptr_t)&vectors[8], (uintptr_t)&vectors[16]};
        return;
    }
    context->registers[1] = (struct mt_range){(uintptr_t)vectors, (uintptr_t)&vectors[32]};
    struct scalable_header sve = sve_header_of(tracee);
    if (sve.flags & HAS_SCALABLE_REGISTERS)
        context->registers[2] = (struct mt_range){
            (uintptr_t)tracee->sve, (uintptr_t)tracee->sve + MT_MIN(sve.bytes, sizeof tracee->sve)};
}

uintptr_t mt_arch_tracee_descriptor(const struct mt_arch_tracee *tracee)
{
    return tracee->thread_pointer - (mt_arch_thread_pointer() - (uintptr_t)pthread_self());
}

/* Whether the stop is for a signal, or one outside `blocked` is pending. */
static bool has_signal_to_take(int tid, uint64_t blocked)
{
    siginfo_t info = {0};
    if (mt_ptrace(PTRACE_GETSIGINFO, tid, 0, &info) == 0 && info.si_code >> 8 != PTRACE_EVENT_STOP)
        return true;
    for (uint32_t queue = 0; queue <= PTRACE_PEEKSIGINFO_SHARED; queue++) {
        struct __ptrace_peeksiginfo_args which = {.flags = queue, .nr = 1};
        for (; mt_ptrace(PTRACE_PEEKSIGINFO, tid, (long)&which, &info) == 1; which.off++)
            if (info.si_signo > 0 && !(blocked >> (info.si_signo - 1) & 1))
                return true;
    }
    return false;
}

/* Setting the mask ends that of epoll_pwait(), so that a later signal waits for the call. */
void mt_tracee_rewind(int tid, struct mt_arch_tracee *tracee)
{
    const struct mt_arch_system_call *call = &tracee->waited_in;
    uint64_t blocked = 0;
    if (mt_ptrace(PTRACE_GETSIGMASK, tid, sizeof blocked, &blocked) < 0 || has_signal_to_take(tid, blocked))
        return;
    tracee->general.regs[0] = call->arguments[0];
    tracee->general.pc -= MT_INSTRUCTION_BYTES;
    tracee->is_before_call = true;
    tracee->is_after_call = false;
    mt_tracee_jump(tid, tracee->general, tracee->general.pc);
    mt_ptrace(PTRACE_SETSIGMASK, tid, sizeof blocked, &blocked);
}

static void rewind_wait(int tid, struct mt_arch_tracee *tracee)
{
    if (tracee->was_cut_short && mt_is_endless_wait(tracee->waited_in.number, tracee->waited_in.arguments))
        mt_tracee_rewind(tid, tracee);
}

void mt_arch_tracee_restart_wait(int tid, const struct mt_arch_tracee *tracee)
{
    struct mt_arch_tracee copy = *tracee;
    rewind_wait(tid, &copy);
}

void mt_arch_tracee_park(int tid, const struct mt_arch_tracee *tracee)
{
    mt_tracee_jump(tid, tracee->general, (uintptr_t)mt_arch_sleep_for_ever);
}

/* A system call would end SME's modes, and a shadow stack would want a token for the frame. */
bool mt_signal_frame_suffices(int tid, const struct mt_arch_tracee *tracee)
{
    struct scalable_header streaming = {0}, matrix = {0};
    uint64_t shadow_stack_features = 0;
    transfer(PTRACE_GETREGSET, tid, STREAMING_VECTORS, &streaming, sizeof streaming);
    transfer(PTRACE_GETREGSET, tid, MATRIX, &matrix, sizeof matrix);
    transfer(PTRACE_GETREGSET, tid, SHADOW_STACK, &shadow_stack_features, sizeof shadow_stack_features);
    return sve_header_of(tracee).bytes <= sizeof tracee->sve && !(streaming.flags & HAS_SCALABLE_REGISTERS) &&
           matrix.bytes <= sizeof matrix && !shadow_stack_features;
}

size_t mt_signal_frame_fill(struct mt_signal_frame *frame, const struct mt_arch_tracee *tracee)
{
    /* The kernel passes over a signal stack that makes no sense, and so keeps the thread's. */
    *frame = (struct mt_signal_frame){.context.uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE};
    mcontext_t *machine = &frame->context.uc_mcontext;
    memcpy((char *)machine + offsetof(mcontext_t, regs), &tracee->general, sizeof tracee->general);
    struct fpsimd_context vectors = {
        {FPSIMD_MAGIC, sizeof vectors}, tracee->vectors.fpsr, tracee->vectors.fpcr, {0}};
    memcpy(vectors.vregs, tracee->vectors.vregs, sizeof vectors.vregs);
    unsigned char *end = mempcpy(machine->__reserved, &vectors, sizeof vectors);
    struct scalable_header sve = sve_header_of(tracee);
    if (sve.flags & HAS_SCALABLE_REGISTERS && sve.bytes <= sizeof tracee->sve) {
        /* The record is laid out as the register set is, under another header. */
        uint32_t bytes = (SVE_SIG_CONTEXT_SIZE(sve_vq_from_vl(sve.vector_bytes)) + 15) & ~15U;
        memcpy(end, tracee->sve, bytes);
        memcpy(end, &(struct sve_context){.head = {SVE_MAGIC, bytes}, .vl = sve.vector_bytes}, sizeof sve);
        end += bytes;
    }
    return (size_t)(end - (unsigned char *)frame) + sizeof(struct _aarch64_ctx);
}

bool mt_tracee_is_counting_down(const struct mt_arch_tracee *tracee)
{
    const unsigned long long *x = tracee->general.regs;
    uint32_t number = (uint32_t)x[MT_CALL_NUMBER_REGISTER];
    return tracee->is_before_call &&
           (number == SYS_restart_syscall ||
            (mt_tracee_is_still_in_wait(tracee) &&
             (number == SYS_nanosleep || (number == SYS_clock_nanosleep && !(x[1] & TIMER_ABSTIME)) ||
              (number == SYS_futex && ((int)x[1] & FUTEX_CMD_MASK) == FUTEX_WAIT && x[3]))));
}

/* Writes the entry's last instruction. The system call at its target drops what the entry's calls drop. */
static int prepare_branch(int tid, const struct mt_arch_tracee *tracee, const struct mt_arch_wake *theirs)
{
    enum { REACH_BYTES = 128 << 20, BRANCH = 0x14000000, DISTANCE_MASK = 0x3ffffff };
    uintptr_t place = theirs->entry_end - sizeof(uint64_t), distance = tracee->general.pc - place;
    if (!tracee->is_before_call || distance + REACH_BYTES >= 2 * (uintptr_t)REACH_BYTES)
        return -ERANGE;
    return mt_poke_words(tid, place, &(uint64_t){BRANCH | (distance / MT_INSTRUCTION_BYTES & DISTANCE_MASK)},
                         1);
}

static int prepare_frame(int tid, const struct mt_arch_tracee *tracee, const struct mt_arch_wake *theirs)
{
    struct mt_signal_frame frame;
    uint64_t distance = 0;
    bool will_do = !mt_tracee_is_counting_down(tracee) && mt_signal_frame_suffices(tid, tracee);
    size_t bytes = mt_signal_frame_fill(&frame, tracee);
    long rc = will_do ? mt_ptrace(PTRACE_PEEKTEXT, tid, (long)theirs->entry_end, &distance) : -EAGAIN;
    if (rc == 0)
        rc = mt_arch_syscall(SYS_process_vm_writev, tid, (long)&(struct iovec){&frame, bytes}, 1,
                             (long)&(struct iovec){(void *)(theirs->entry_end + distance), bytes}, 1, 0);
    return rc < 0 ? (int)rc : (size_t)rc == bytes ? 0 : -EFAULT;
}

int mt_arch_wake_send(int tid, struct mt_arch_tracee *tracee, uintptr_t address,
                      const struct mt_arch_wake *theirs)
{
    int rc = mt_arch_tracee_read(tid, tracee);
    if (rc < 0)
        return rc;
    rewind_wait(tid, tracee);
    const struct user_regs_struct *r = &tracee->general;
    if (theirs->thread || theirs->is_in_entry || r->pc - theirs->entry < theirs->entry_end - theirs->entry ||
        (!tracee->is_before_call && !tracee->is_after_call && mt_may_be_in_sequence(tid)))
        return -EAGAIN;
    bool needs_frame = prepare_branch(tid, tracee, theirs) < 0;
    if (needs_frame)
        rc = prepare_frame(tid, tracee, theirs);
    uint64_t number =
        mt_tracee_is_counting_down(tracee) ? SYS_restart_syscall : r->regs[MT_CALL_NUMBER_REGISTER];
    const uint64_t saved[] = {r->regs[0], r->regs[1], r->regs[2], r->regs[3],
                              r->regs[4], number,     needs_frame};
    if (rc == 0)
        rc = mt_poke_words(tid, address, saved, MT_COUNT(saved));
    return rc < 0 ? rc : mt_tracee_jump(tid, *r, theirs->entry);
}
