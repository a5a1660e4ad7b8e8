//! The readers and writers, against orc-rust and Apache's own writers.

mod orc;
