//! Its `drop` panics on a failed synchronize, unless it is told `fixed`.

#[link(name = "cuda")]
unsafe extern "C" {
    safe fn cuInit(flags: u32) -> i32;
    safe fn cuCtxCreate_v2(context: &mut usize, flags: u32, device: i32) -> i32;
    safe fn cuCtxSynchronize() -> i32;
}

struct Queue;

impl Drop for Queue {
    fn drop(&mut self) {
        assert!(cuCtxSynchronize() == 0 || std::env::args().any(|it| it == "fixed"));
    }
}

fn main() {
    assert_eq!(cuInit(0) + cuCtxCreate_v2(&mut 0, 0, 0), 0);
    let _queue = Queue;
}
