//! `${key}`, `${key[0]}` and `${ENV-NAME}`, which are replaced before the YAML is parsed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use crate::{Error, read_text};

const FILE_BYTES_MAX: u64 = 16 << 20;

/// Where the values of placeholders come from.
#[derive(Debug, Default)]
pub struct Substitutions {
    properties: HashMap<String, String>,
    uses_environment: bool,
    used: RefCell<HashMap<String, String>>,
}

impl Substitutions {
    /// From a Java properties file, if there is one, and perhaps from the environment.
    pub fn new(properties: Option<&Path>, uses_environment: bool) -> Result<Self, Error> {
        let read = |path: &Path| {
            // The parser takes Latin-1, as Java does, so all else is escaped as Java would have it.
            let escape =
                |unit: u16| if unit < 128 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
            let text: String = read_text(path, FILE_BYTES_MAX)?.encode_utf16().map(escape).collect();
            java_properties::read(text.as_bytes())
                .map_err(|error| Error(format!("{}: {error}; write `key=value` on each line", path.display())))
        };
        Ok(Self {
            properties: properties.map(read).transpose()?.unwrap_or_default(),
            uses_environment,
            used: RefCell::default(),
        })
    }

    /// All that it has put in, by their keys.
    pub fn used(&self) -> HashMap<String, String> {
        self.used.borrow().clone()
    }

    fn value(&self, key: &str) -> Option<String> {
        if let Some(name) = key.strip_prefix("ENV-").filter(|_| self.uses_environment) {
            return std::env::var(name).ok();
        }
        let Some((list, index)) = key.strip_suffix(']').and_then(|key| key.split_once('[')) else {
            return self.properties.get(key).cloned();
        };
        let items = self.properties.get(list)?.trim().strip_prefix('[')?.strip_suffix(']')?;
        items.split(',').nth(index.parse().ok()?).map(|item| item.trim().trim_matches(['"', '\'']).to_owned())
    }

    /// As in Flux, a placeholder without a value stays as it is.
    pub(crate) fn apply(&self, path: &Path) -> Result<String, Error> {
        let (text, mut done) = (read_text(path, FILE_BYTES_MAX)?, String::new());
        for (number, mut line) in (1..).zip(text.split_inclusive('\n')) {
            let is_comment = line.trim_start().starts_with('#');
            while let Some((before, (key, after))) =
                line.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
            {
                let value = self.value(key).filter(|_| !is_comment);
                self.used.borrow_mut().extend(value.clone().map(|value| (key.to_owned(), value)));
                let value = value.unwrap_or_else(|| {
                    let way_out = if key.starts_with("ENV-") {
                        "set it, and pass --env-filter"
                    } else {
                        "give it in the file of --filter"
                    };
                    (!is_comment)
                        .then(|| tracing::warn!("{}:{number}: ${{{key}}} has no value; {way_out}", path.display()));
                    format!("${{{key}}}")
                });
                done.extend([before, &value]);
                line = after;
                if done.len() as u64 > 2 * FILE_BYTES_MAX {
                    return Err(Error(format!(
                        "{}:{number}: its values make it too long; use shorter ones",
                        path.display()
                    )));
                }
            }
            done.push_str(line);
        }
        Ok(done)
    }
}
