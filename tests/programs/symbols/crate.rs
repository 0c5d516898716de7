// Keeps 301 bytes from a function that is inlined into a generic type's trait method,
// and 302 through one of the library's impls for the program's own type.
mod shop {
    pub trait Stock {
        fn stock(&self) -> Vec<u8>;
    }

    pub struct Shelf<T>(pub T);

    impl<T> Stock for Shelf<T> {
        #[inline(never)]
        fn stock(&self) -> Vec<u8> {
            reserve()
        }
    }

    #[inline(always)]
    fn reserve() -> Vec<u8> {
        Vec::with_capacity(301)
    }
}

#[derive(Clone)]
struct Tin(#[allow(dead_code)] u8);

fn main() {
    use shop::Stock;
    let kept = shop::Shelf(7u32).stock();
    let tins = vec![Tin(1); 302];
    println!("{:p} {:p}", kept.as_ptr(), tins.as_ptr());
    std::mem::forget((kept, tins));
}
