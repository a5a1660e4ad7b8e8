//! Timely as its examples are written: the standard allocator and the standard hash.

fn main() {
    timely_peer::main::<std::hash::BuildHasherDefault<std::hash::DefaultHasher>>();
}
