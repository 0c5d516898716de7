/* Three containers own sessions from one line. Some sessions are in two of them. */
#include <cstdlib>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include <memtrace/memtrace.h>

struct Session {
    char *buffer;
    long id = 0;

    explicit Session(char *buffer) : buffer(buffer)
    {
    }
    ~Session()
    {
        std::free(buffer);
    }
};

struct Bus {
    long sent = 0;
    std::vector<std::function<long()>> listeners;
};

Bus bus;
std::unordered_map<int, std::shared_ptr<Session>> cache;
std::map<int, std::shared_ptr<Session>> by_id;

extern "C" __attribute__((noinline)) char *make_buffer()
{
    char *buffer = static_cast<char *>(std::calloc(1, 1000));
    asm volatile("" : : "r"(buffer) : "memory");
    return buffer;
}

__attribute__((noinline)) std::shared_ptr<Session> open_session()
{
    return std::make_shared<Session>(make_buffer());
}

__attribute__((noinline)) void listen(int count)
{
    for (int i = 0; i < count; i++)
        bus.listeners.push_back([session = open_session()] { return session->id; });
}

int main(int argc, char **argv)
{
    listen(500);
    for (int i = 0; i < 300; i++)
        cache[i] = open_session();
    for (int i = 0; i < 100; i++)
        by_id[i] = open_session();
    for (int i = 1000; i < 1050; i++)
        by_id[i] = cache[i] = open_session();
    memtrace_snapshot("warm");
    listen(argc > 1 ? std::atoi(argv[1]) : 200);
}
