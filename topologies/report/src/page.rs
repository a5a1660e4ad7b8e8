//! What every page has.

use maud::{DOCTYPE, Html, html};

/// Without the control characters that XML forbids.
pub(crate) fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub(crate) fn page(title: &str, body: Html) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (Html::from_already_escaped_const(include_str!("page.css"))) }
            }
            body {
                main { h1 { (title) } (body) }
                footer { "Gale " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string()
}

/// A table whose first `left` columns are text, and whose others are figures.
pub(crate) fn table(header: &[&str], left: usize, rows: impl IntoIterator<Item = Vec<Html>>) -> Html {
    html! {
        div.scroll tabindex="0" {
            table {
                thead { tr { @for (at, name) in header.iter().enumerate() { th.figure[at >= left] scope="col" { (name) } } } }
                tbody { @for row in rows { tr { @for (at, cell) in row.iter().enumerate() { td.figure[at >= left] { (cell) } } } } }
            }
        }
    }
}

pub(crate) fn text(text: impl AsRef<str>) -> Html {
    html! { (text.as_ref()) }
}

pub(crate) fn code(text: &str) -> Html {
    html! { code { (text) } }
}
