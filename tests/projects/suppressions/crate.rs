// Leaks from generic functions, trait methods and closures.
static mut SLOT: *const u8 = std::ptr::null();

#[inline(always)]
fn lose<T>(block: *const T) {
    unsafe {
        std::ptr::write_volatile(std::ptr::addr_of_mut!(SLOT), block.cast());
        std::ptr::write_volatile(std::ptr::addr_of_mut!(SLOT), std::ptr::null());
    }
}

trait Keep {
    fn keep(&self);
}

struct Shelf<T>(T);

impl<T> Keep for Shelf<T> {
    #[inline(never)]
    fn keep(&self) {
        lose(Box::into_raw(Box::new([0u8; 301])));
    }
}

#[inline(never)]
fn hoard<T: Clone>(value: T) {
    lose(vec![value; 302].leak().as_ptr());
}

fn main() {
    Shelf(1u8).keep();
    hoard(1u8);
    hoard(1u16);
    let closure = || lose(Vec::<u8>::with_capacity(303).leak().as_ptr());
    closure();
}
