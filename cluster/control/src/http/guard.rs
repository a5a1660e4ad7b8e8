//! What every request goes through.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::Extension;
use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::{App, PATIENCE, Problem};

/// Users' text is never markup, and with these it would not run if it were.
const HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

#[derive(Deserialize)]
struct InLink {
    token: String,
}

fn check(app: &App, peer: SocketAddr, request: &Request) -> Result<(), Problem> {
    let (text, path) =
        (|name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default()), request.uri().path());
    let forbidden = |cause: &str| Err(Problem(StatusCode::FORBIDDEN, cause.to_owned()));
    let Some(host) = text(header::HOST).and_then(|host| host.parse::<Authority>().ok()) else {
        return Err(Problem(StatusCode::BAD_REQUEST, "the request has no Host".to_owned()));
    };
    // A page from anywhere can have its own name point here, but not an address.
    let (name, mut names) =
        (host.host(), app.settings.names.iter().cloned().chain(["localhost".to_owned()]).chain(gale_hw::host_name()));
    if name.trim_matches(['[', ']']).parse::<IpAddr>().is_err() && !names.any(|known| known.eq_ignore_ascii_case(name))
    {
        return forbidden("this server is not called that; add the name to gale.ui.names");
    }
    if text(header::ORIGIN)
        .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, origin)| origin != host.as_str()))
    {
        return forbidden("requests from the pages of other sites are refused");
    }
    let (is_read, is_for_tools) =
        (matches!(*request.method(), Method::GET | Method::HEAD), path.starts_with("/api/v1/") || path == "/metrics");
    if is_read && is_for_tools && app.settings.opens_reads {
        return Ok(());
    }
    if !peer.ip().to_canonical().is_loopback() {
        return forbidden("only monitoring tools are served beyond loopback; use an SSH tunnel");
    }
    let in_link = Query::<InLink>::try_from_uri(request.uri()).ok().map(|query| query.0.token);
    let given = text(header::AUTHORIZATION)
        .and_then(|value| value.split_once(' '))
        .map(|(_, token)| token)
        .or(in_link.as_deref());
    // The dashboard's own files hold nothing but its code.
    if (is_read && super::dashboard::is_file(path))
        || given.is_some_and(|token| token.as_bytes().ct_eq(app.token.as_bytes()).into())
    {
        return Ok(());
    }
    let way_out = "open the link that Gale has printed, or send its token as `Authorization: Bearer TOKEN`";
    Err(Problem(
        StatusCode::UNAUTHORIZED,
        format!("this needs the token; {way_out}. For tools without one, set gale.ui.open.reads"),
    ))
}

pub(super) async fn guard(
    State(app): State<Arc<App>>,
    Extension(peer): Extension<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match check(&app, peer, &request) {
        Ok(()) => tokio::time::timeout(PATIENCE, next.run(request)).await.unwrap_or_else(|_| {
            Problem(StatusCode::REQUEST_TIMEOUT, "it has taken too long".to_owned()).into_response()
        }),
        Err(problem) => problem.into_response(),
    };
    let challenge = (response.status() == StatusCode::UNAUTHORIZED).then_some((header::WWW_AUTHENTICATE, "Bearer"));
    response
        .headers_mut()
        .extend(HEADERS.into_iter().chain(challenge).map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
