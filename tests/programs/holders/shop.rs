//! Two statics and a local own orders from one line.
use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::Mutex;

struct Order {
    notes: Vec<u8>,
    next: Option<Box<Order>>,
}

static OPEN: Mutex<Vec<Box<Order>>> = Mutex::new(Vec::new());
static BY_ID: Mutex<Option<BTreeMap<u32, Box<Order>>>> = Mutex::new(None);

#[inline(never)]
fn make_notes() -> Vec<u8> {
    black_box(vec![1; 1000])
}

#[inline(never)]
fn take_order(next: Option<Box<Order>>) -> Box<Order> {
    black_box(Box::new(Order { notes: make_notes(), next }))
}

fn main() {
    OPEN.lock().unwrap().extend((0..300).map(|_| take_order(None)));
    *BY_ID.lock().unwrap() = Some((0..200).map(|id| (id, take_order(None))).collect());
    let chain = (0..100).fold(None, |next, _| Some(take_order(next)));
    black_box(chain.as_ref().map(|order| (order.notes.len(), order.next.is_some())));
    black_box(&chain);
    std::process::exit(0);
}
