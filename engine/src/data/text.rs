//! Users' text, for places that would read more into it.

/// A setting as it is typed: a string without its quotes, and anything else as JSON.
pub fn setting_text(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// A name for a cell of CSV, where a spreadsheet would run one such as `=cmd()` as a formula.
pub fn cell_text(name: &str) -> String {
    format!("{}{name}", if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" })
}
