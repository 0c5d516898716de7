fn lose(bytes: usize) {
    std::mem::forget(std::hint::black_box(vec![1u8; bytes]));
}

#[test]
fn short() {
    lose(101);
}

mod tests {
    use super::lose;
    use std::thread;

    #[test]
    fn the_same_beginning_one() {
        lose(102);
    }

    #[test]
    fn the_same_beginning_tidy() {}

    #[test]
    fn the_same_beginning_two() {
        lose(102);
    }

    #[test]
    fn starts_a_thread() {
        thread::Builder::new().name("worker".into()).spawn(|| lose(103)).unwrap().join().unwrap();
    }
}
