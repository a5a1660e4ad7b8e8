//! The forms that the options of `gale tune` take.

use gale_scheduler::tuner::{Domain, Strategy};

use crate::settings::pair;

pub(super) fn knob(text: &str) -> Result<(String, Domain), String> {
    let (name, values) = pair(text)?;
    let range = values.split_once("..").map(|(low, high)| [low, high].map(str::trim));
    let domain = match range.map(|ends| (ends.map(|end| end.parse().ok()), ends.map(|end| end.parse().ok()))) {
        Some(([Some(low), Some(high)], _)) => Domain::Integers(low, high),
        Some((_, [Some(low), Some(high)])) => Domain::Reals(low, high),
        _ if values.is_empty() || (range.is_some() && values.starts_with(|c: char| c.is_ascii_digit())) => {
            return Err("give a range such as 1..8 or 0.1..0.9, or a list such as 48m,96m or true,false".to_owned());
        }
        // Such as 007 or 1.10 would reach the program in another form if they were numbers.
        _ => Domain::listing(values.split(',').map(as_typed)),
    };
    Ok((name, domain))
}

fn as_typed(text: &str) -> serde_json::Value {
    let text = text.trim();
    let number = serde_json::from_str::<serde_json::Number>(text).ok().filter(|number| number.to_string() == text);
    number.map_or_else(|| text.parse::<bool>().map_or(text.into(), Into::into), Into::into)
}

pub(super) fn first_value(text: &str) -> Result<(String, serde_json::Value), String> {
    pair(text).map(|(name, text)| (name, as_typed(&text)))
}

pub(super) fn strategy(text: &str) -> Result<Strategy, String> {
    serde_json::from_value(text.into())
        .map_err(|_| "give auto, baseline, genetic, forest, network or random".to_owned())
}
