// Rust's collections and smart pointers, kept until exit.
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock};

struct Payload([u8; 200]);

struct Item {
    name: String,
    payload: Box<Payload>,
}

struct Store {
    list: Mutex<Vec<Item>>,
    queue: Mutex<VecDeque<Item>>,
    sorted: Mutex<BTreeMap<u32, Item>>,
    shared: Mutex<Vec<Arc<Mutex<Item>>>>,
    slice: OnceLock<Box<[Item]>>,
}

static STORE: Store = Store {
    list: Mutex::new(Vec::new()),
    queue: Mutex::new(VecDeque::new()),
    sorted: Mutex::new(BTreeMap::new()),
    shared: Mutex::new(Vec::new()),
    slice: OnceLock::new(),
};
static CACHE: OnceLock<Mutex<HashMap<u32, Item>>> = OnceLock::new();

thread_local! {
    static RECENT: RefCell<ManuallyDrop<Vec<Rc<Item>>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

#[inline(never)]
fn item() -> Item {
    let item = Item { name: "x".repeat(50), payload: Box::new(Payload([1; 200])) };
    std::hint::black_box((&item.name, &item.payload.0));
    item
}

fn main() {
    for i in 0..100 {
        STORE.list.lock().unwrap().push(item());
        STORE.queue.lock().unwrap().push_back(item());
        STORE.sorted.lock().unwrap().insert(i, item());
        STORE.shared.lock().unwrap().push(Arc::new(Mutex::new(item())));
        CACHE.get_or_init(Default::default).lock().unwrap().insert(i, item());
        RECENT.with(|recent| recent.borrow_mut().push(Rc::new(item())));
    }
    STORE.slice.get_or_init(|| (0..100).map(|_| item()).collect());
}
