//! Timely with Gale's allocator and a quick hash.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    timely_peer::main::<foldhash::fast::FixedState>();
}
