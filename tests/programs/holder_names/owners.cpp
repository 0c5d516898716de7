// Pointers that own nothing, beside those that do.
#include <map>
#include <memory>
#include <vector>

struct Job {
    char data[1000];
};

struct Row {
    std::vector<long> cells = std::vector<long>(128); // fills a size class, so its end is the next block
};

struct Session {
    long id[5];
};

struct Logger {
    virtual ~Logger() = default;
    long level[7] = {};
};

struct Account {
    Logger log;
};

std::vector<Row> users, orders;
std::vector<Job *> pending;
std::map<int, Job *> done;
std::vector<std::shared_ptr<Session>> owners;
std::vector<std::weak_ptr<Session>> observers, expired;
std::unique_ptr<Account> account;

__attribute__((noinline)) void fill()
{
    users.emplace_back();
    orders.emplace_back();
    pending.push_back(new Job);
    owners.emplace_back(new Session);
    observers.push_back(owners.back());
    expired.push_back(std::make_shared<Session>());
}

int main()
{
    for (int i = 0; i < 100; i++)
        fill();
    for (int i = 0; i < 100; i++) {
        done[i] = pending.back();
        pending.pop_back();
    }
    account = std::make_unique<Account>();
}
