//! Keeps secrets out of logs and errors.

use serde_json::Value;

/// A setting is taken for a secret if its key has one of these.
const TELLTALES: [&str; 8] = ["password", "passwd", "secret", "token", "credential", "jaas", "apikey", "privatekey"];
/// Hiding shorter values would garble a log, and show where they are.
const SECRET_BYTES_MIN: usize = 4;

/// The values, anywhere in `settings`, whose keys say that they are secret.
pub fn secrets_in(settings: &Value) -> Vec<String> {
    fn gather(value: &Value, is_secret: bool, secrets: &mut Vec<String>) {
        let tells =
            |key: &str| TELLTALES.iter().any(|word| key.to_lowercase().replace(['.', '_', '-'], "").contains(word));
        match value {
            Value::Object(entries) => {
                entries.iter().for_each(|(key, value)| gather(value, is_secret || tells(key), secrets))
            }
            Value::Array(items) => items.iter().for_each(|item| gather(item, is_secret, secrets)),
            // A log is looked at line by line, and may have them as JSON.
            Value::String(text) if is_secret => {
                secrets.extend(text.lines().map(str::to_owned).chain([value.to_string().trim_matches('"').to_owned()]))
            }
            Value::Number(number) if is_secret => secrets.push(number.to_string()),
            _ => {}
        }
    }
    let mut secrets = Vec::new();
    gather(settings, false, &mut secrets);
    secrets.retain(|secret| secret.len() >= SECRET_BYTES_MIN);
    secrets.sort();
    secrets.dedup();
    secrets
}

/// `text` without the `secrets`.
pub fn redact(text: &str, secrets: &[String]) -> String {
    let mut present = Vec::from_iter(secrets.iter().filter(|secret| text.contains(*secret)));
    // One may be part of another.
    present.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    present.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[hidden]"))
}

/// The same for every value in `json`.
pub fn redact_values(json: &mut Value, secrets: &[String]) {
    match json {
        Value::Object(entries) => entries.values_mut().for_each(|value| redact_values(value, secrets)),
        Value::Array(items) => items.iter_mut().for_each(|item| redact_values(item, secrets)),
        Value::String(text) => *text = redact(text, secrets),
        Value::Number(number) if secrets.contains(&number.to_string()) => {
            *json = redact(&number.to_string(), secrets).into()
        }
        _ => {}
    }
}
