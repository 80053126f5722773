// Reaches malloc through the layers of Rust's library. The tests find each line by its comment.
use std::collections::HashMap;

mod store {
    pub struct Log<T>(pub Vec<Vec<T>>);

    impl<T: Clone> Log<T> {
        #[inline(never)]
        pub fn remember(&mut self, value: T) {
            self.0.push(vec![value; 1000]); // vector
        }
    }
}

fn main() {
    let mut log = store::Log(Vec::new());
    let mut index = HashMap::new();
    for number in 0..200_000u64 {
        if number % 5 == 0 {
            log.remember(1u8);
        }
        index.insert(number, number); // map
    }
    std::process::exit((log.0.len() + index.len() != 240_000) as i32);
}
