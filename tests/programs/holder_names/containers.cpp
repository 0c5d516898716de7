// Standard containers and classes, kept until exit.
#include <cstring>
#include <deque>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

struct Payload {
    char bytes[200];
};

struct Item {
    long id = 0;
    std::unique_ptr<Payload> payload = std::make_unique<Payload>();

    bool operator<(const Item &other) const
    {
        return payload < other.payload;
    }
};

struct Session {
    std::string log = std::string(300, 'x');
};

struct Shape {
    virtual ~Shape() = default;
};

namespace geometry
{
template <typename Number> struct Polygon : Shape {
    std::vector<Item> corners = std::vector<Item>(3);
};
} // namespace geometry

struct Circle : Shape {
    double radius = 1;
};

struct Sprite {
    Circle outline;
    char pixels[100];
};

struct Named {
    std::string name = std::string(100, 'x');
};

struct Store : Named {
    std::vector<Item> vector;
    std::list<Item> list;
    std::forward_list<Item> forward_list;
    std::deque<Item> deque;
    std::map<int, Item> map;
    std::set<Item> set;
    std::unordered_map<int, Item> unordered_map;
    std::optional<Item> optional;
    std::variant<long, Item> variant;
    std::unique_ptr<Item[]> array;
    std::vector<std::unique_ptr<Item>> pointers;
    std::unique_ptr<std::list<Item *>> list_on_heap; // as large as one of its nodes
    std::shared_ptr<Item> shared;
    std::vector<Payload *> popped;
    std::string empty;

    static std::vector<Item> spares;
} store;

std::vector<Item> Store::spares;

struct Bus {
    std::map<int, std::function<void()>> listeners;
} bus;

namespace scene
{
std::vector<std::unique_ptr<Shape>> shapes;
void *sprite, *reused;
} // namespace scene

__attribute__((noinline)) std::map<int, Item> &registry()
{
    static std::map<int, Item> items;
    return items;
}

__attribute__((noinline)) void fill(int i)
{
    store.vector.emplace_back();
    store.list.emplace_back();
    store.forward_list.emplace_front();
    store.deque.emplace_back();
    store.map[i];
    store.set.emplace();
    store.unordered_map[i];
    store.pointers.push_back(std::make_unique<Item>());
    store.list_on_heap->push_back(new Item);
    Store::spares.emplace_back();
    registry()[i];
    bus.listeners[i] = [session = std::make_shared<Session>()] { session->log += '.'; };
    scene::shapes.push_back(std::make_unique<geometry::Polygon<unsigned long>>());
    scene::shapes.push_back(std::make_unique<Circle>());
}

int main()
{
    store.list_on_heap = std::make_unique<std::list<Item *>>();
    for (int i = 0; i < 100; i++)
        fill(i);
    store.optional.emplace();
    store.variant.emplace<Item>();
    store.array = std::make_unique<Item[]>(5);
    store.shared = std::shared_ptr<Item>(new Item);
    scene::sprite = new Sprite;

    // As if the last had been freed, and its memory used again.
    store.popped = {new Payload, static_cast<Payload *>(scene::reused = new char[sizeof(Payload)])};
    asm volatile("" : : : "memory");
    store.popped.pop_back();

    // An empty string has room for characters, where a pointer may be left from earlier.
    std::memcpy(reinterpret_cast<void **>(&store.empty + 1) - 1, &scene::reused, sizeof scene::reused);
}
