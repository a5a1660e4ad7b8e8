//! Everyday sources and sinks. Each source replays what fails, and each sink acks only what it has handed on.

mod arguments;
pub mod kafka;
mod read_lines;
mod read_table;
mod replays;
mod write_lines;
mod write_table;

use gale_engine::{Component, Registry};

pub use self::arguments::is_standard;

/// Adds them to `registry`.
pub fn register(registry: &mut Registry) {
    for class in [read_lines::LINES, read_lines::JSON_LINES] {
        registry.spout(class, read_lines::ReadLines::new).describe(class, read_lines::describe);
    }
    for class in [write_lines::LINES, write_lines::JSON_LINES] {
        registry.batch_bolt(class, write_lines::WriteLines::new).describe(class, write_lines::describe);
    }
    registry.spout("ReadTable", read_table::ReadTable::new).describe("ReadTable", read_table::describe);
    registry.batch_bolt("WriteTable", write_table::WriteTable::new).describe("WriteTable", write_table::describe);
    kafka::register(registry);
}

/// Whether its file is standard input or output.
pub fn has_standard_stream(component: &Component) -> bool {
    arguments::path(component).is_some_and(is_standard)
}

/// Refuses one that would lose tuples in silence if it ran in a worker.
pub fn check_for_cluster(component: &Component) -> Result<(), &'static str> {
    let is_standard = has_standard_stream(component);
    match &component.class[..] {
        "WriteTable" => Err(
            "its file appears only at the end, so a crash would lose rows that it has acked; on a cluster, use WriteJsonLines",
        ),
        read_lines::LINES | read_lines::JSON_LINES | write_lines::LINES | write_lines::JSON_LINES if is_standard => {
            Err("a worker has no standard input or output; on a cluster, name a file")
        }
        _ => Ok(()),
    }
}

/// Whether an input is gone once it has been read, as standard input or a pipe is.
pub fn is_stream(path: &std::path::Path) -> bool {
    is_standard(path) || std::fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir())
}

/// Whether it writes tuples anywhere. Refuses one whose input would be gone after a trial run.
pub fn check_for_trials(component: &Component) -> Result<bool, &'static str> {
    let reads_stream = arguments::path(component).is_some_and(|path| is_stream(path.as_ref()));
    match &component.class[..] {
        "WriteTable" | write_lines::LINES | write_lines::JSON_LINES | kafka::BOLT => Ok(true),
        kafka::SPOUT => {
            Err("trials would commit the offsets of messages that no real run has had; read a file of samples")
        }
        read_lines::LINES | read_lines::JSON_LINES | "ReadTable" if reads_stream => {
            Err("trials read their input again and again; name a file")
        }
        _ => Ok(false),
    }
}
