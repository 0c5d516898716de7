// Does what each line on stdin says, and answers "done".
#include "support.h"

#include <dlfcn.h>
#include <memory>
#include <new>
#include <pthread.h>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <vector>

enum { BLOCKS = 100, OLD_BYTES = 5000 };

static void *old_blocks[BLOCKS];
// Or an older linker makes its address that of a PLT entry, which follows the tracer.
#if __has_attribute(noplt)
extern "C" __attribute__((noplt)) void free(void *) noexcept;
#endif

static void (*volatile initial_free)(void *) = free;
static void (*volatile global_free)(void *);
static void (*volatile *heap_free)(void *);
static void *(*volatile *heap_malloc)(size_t);
static void (*volatile bound_exit)(int) = _exit;

extern "C" {
static NOINLINE void by_malloc()
{
    KEEP(malloc(100));
}

static NOINLINE void by_new()
{
    KEEP(new char[200]);
    std::unique_ptr<int> brief(new int);
    KEEP(brief.get());
}

static NOINLINE void by_mmap()
{
    KEEP(mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static NOINLINE void *in_thread(void *)
{
    KEEP(calloc(3, 100));
    return nullptr;
}

static NOINLINE void in_child()
{
    KEEP(malloc(400));
}

static NOINLINE void grow_old()
{
    old_blocks[0] = realloc(old_blocks[0], 2 * OLD_BYTES);
    KEEP(old_blocks[0]);
}

static NOINLINE void free_through(void (*release)(void *), int at_once)
{
    for (int done = 0; done < BLOCKS; done += at_once) {
        void *blocks[BLOCKS];
        for (int i = 0; i < at_once; i++)
            blocks[i] = malloc(600);
        for (int i = 0; i < at_once; i++)
            release(blocks[i]);
    }
}

static NOINLINE void steadily()
{
    KEEP(malloc(1 << 14));
}
}

static void use_plugin(int flags)
{
    void *plugin = dlopen("libplugin.so", RTLD_LAZY | flags);
    require(plugin != nullptr, "dlopen");
    reinterpret_cast<void (*)()>(dlsym(plugin, "plugin_leak"))();
    dlclose(plugin);
}

// It lives until the input ends.
static void fork_child()
{
    int ready[2];
    require(pipe(ready) == 0, "pipe");
    pid_t child = fork();
    if (child == 0) {
        in_child();
        close(ready[1]);
        for (pid_t parent = getppid(); getppid() == parent;)
            usleep(20000);
        _exit(0);
    }
    close(ready[1]);
    char none;
    require(read(ready[0], &none, 1) == 0, "read");
    close(ready[0]);
    say(std::to_string(child).c_str());
}

static void fail_to_allocate()
{
    try {
        KEEP(new char[size_t{1} << 60]);
        require(false, "new did not throw");
    } catch (const std::bad_alloc &) { // NOLINT(bugprone-empty-catch)
    }
}

static void churn()
{
    for (int i = 0; i < 2000000; i++) {
        void *block = malloc(1 + static_cast<size_t>(i) * 7919 % 2000);
        KEEP(block);
        free(block);
    }
}

static volatile bool is_spinning;

// With `as_plt`, the pointer follows the address of a variable that has it too.
static void *save_and_spin(void *as_plt)
{
    void *volatile saved[13] = {};
    saved[11] = as_plt;
    for (size_t i = 0; i < sizeof initial_free; i++) // so that no register keeps it
        ((volatile char *)&saved[12])[i] = ((volatile char *)&initial_free)[i];
    KEEP(&saved);
    for (is_spinning = true; is_spinning;) {
    }
    return nullptr;
}

static void obey(const char *line)
{
    auto is = [line](const char *word) { return strcmp(line, word) == 0; };
    pthread_t thread;
    if (is("all")) {
        by_malloc(), by_new(), by_mmap();
        require(pthread_create(&thread, nullptr, in_thread, nullptr) == 0, "pthread_create");
        pthread_join(thread, nullptr);
    } else if (is("throw")) {
        fail_to_allocate();
    } else if (is("malloc")) {
        by_malloc();
    } else if (is("plugin") || is("deep plugin")) {
        use_plugin(is("plugin") ? 0 : RTLD_DEEPBIND);
    } else if (is("fork")) {
        fork_child();
    } else if (is("free old")) {
        for (int i = 1; i < BLOCKS; i++)
            free(old_blocks[i]);
        grow_old();
    } else if (is("save in global")) {
        global_free = free;
    } else if (is("save in heap")) {
        heap_free = static_cast<void (**)(void *)>(malloc(sizeof *heap_free));
        *heap_free = free;
    } else if (is("save malloc in heap")) {
        heap_malloc = static_cast<void *(**)(size_t)>(malloc(sizeof *heap_malloc));
        *heap_malloc = malloc;
    } else if (is("save on stack") || is("leave on stack")) {
        void *as_plt = is("leave on stack") ? (void *)&initial_free : nullptr;
        require(pthread_create(&thread, nullptr, save_and_spin, as_plt) == 0, "pthread_create");
        while (!is_spinning)
            usleep(1000);
    } else if (is("_exit")) {
        bound_exit(5);
    } else if (is("_Exit")) {
        _Exit(5);
    } else if (is("quick_exit")) {
        quick_exit(5);
    } else if (is("free by globals")) {
        free_through(initial_free, BLOCKS), free_through(global_free, BLOCKS);
        require(global_free == free, "a saved pointer no longer equals free");
    } else if (is("free by heap") || is("free by heap at once")) {
        free_through(*heap_free, is("free by heap") ? 1 : BLOCKS);
    } else if (is("fail dlopen")) {
        require(!dlopen("/no/such/library.so", RTLD_NOW), "dlopen");
    } else if (is("check dlerror")) {
        const char *error = dlerror();
        require(error && strstr(error, "/no/such/library.so"), "dlerror() has changed");
    } else if (is("lock")) {
        require(mlockall(MCL_FUTURE) == 0, "mlockall");
        by_mmap();
    } else if (is("grow")) {
        for (int i = 0; i < 120; i++, usleep(5000))
            steadily();
    } else if (is("churn")) {
        churn();
    } else if (is("exec")) {
        execlp("sh", "sh", "-c", "echo done; read line", nullptr);
    } else {
        require(false, line);
    }
}

int main()
{
    for (void *&block : old_blocks)
        block = malloc(OLD_BYTES);
    say("ready");
    for (char line[64]; hear(line); say("done"))
        obey(line);
    return 7;
}
