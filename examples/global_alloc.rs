//! Tarn as a Rust program's allocator, with no crate.
//!
//!     rustc --edition=2021 global_alloc.rs -L build/lib

use std::alloc::{GlobalAlloc, Layout};

#[link(name = "tarn")]
extern "C" {
    fn tarn_aligned_alloc(alignment: usize, size: usize) -> *mut u8;
    fn tarn_aligned_calloc(alignment: usize, count: usize, size: usize) -> *mut u8;
    fn tarn_aligned_realloc(block: *mut u8, alignment: usize, size: usize) -> *mut u8;
    fn tarn_free_sized(block: *mut u8, size: usize);
    fn tarn_owns(pointer: *const u8) -> bool;
}

struct Tarn;

// SAFETY: Tarn keeps to the layout, returns null on failure, and never unwinds.
unsafe impl GlobalAlloc for Tarn {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        tarn_aligned_alloc(layout.align(), layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        tarn_aligned_calloc(layout.align(), 1, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        tarn_aligned_realloc(block, layout.align(), size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        tarn_free_sized(block, layout.size())
    }
}

#[global_allocator]
static ALLOCATOR: Tarn = Tarn;

#[repr(align(256))]
struct Row(usize);

fn main() {
    let worker = std::thread::spawn(|| {
        let mut rows = Vec::new();
        for number in 0..10_000 {
            rows.push(Row(number));
            assert_eq!(rows.as_ptr() as usize % 256, 0);
        }
        rows
    });
    let mut rows = worker.join().unwrap();
    rows.truncate(3);
    rows.shrink_to_fit();
    assert!(rows.iter().map(|row| row.0).eq(0..3));
    assert!(unsafe { tarn_owns(rows.as_ptr().cast()) });

    drop(vec![1u8; 5000]);
    assert!(vec![0u8; 5000].iter().all(|&byte| byte == 0));
    assert!(Vec::<u8>::new().try_reserve(isize::MAX as usize).is_err());
}
