//! Storm's REST API, Prometheus's endpoint, and the dashboard.

mod activity;
mod dashboard;
mod guard;
mod prometheus;
mod storm;

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, ensure};
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json, Router, middleware};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Semaphore;

use crate::history::History;
use crate::{Control, Error, Settings};

const BODY_BYTES_MAX: usize = 64 << 10;
const HEAD_BYTES_MAX: usize = 32 << 10;
const CONNECTIONS_MAX: usize = 256;
/// A connection has one request, and this long for each of its head, its handling and its answer.
const PATIENCE: Duration = Duration::from_secs(20);

/// What the handlers share.
struct App {
    control: Arc<dyn Control>,
    settings: Settings,
    token: String,
    /// What `cluster/configuration` shows.
    configuration: serde_json::Value,
    history: Mutex<History>,
}

/// Storm's form of an error.
struct Problem(StatusCode, String);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.0.to_string(), "errorMessage": self.1}))).into_response()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Missing(cause) => Self(StatusCode::NOT_FOUND, cause),
            Error::Refused(cause) => Self(StatusCode::BAD_REQUEST, cause),
            Error::Unavailable(cause) => Self(StatusCode::SERVICE_UNAVAILABLE, cause),
        }
    }
}

/// Does what may block off the server's thread.
async fn blocking<T: Send + 'static>(
    app: Arc<App>,
    work: impl FnOnce(&App) -> crate::Result<T> + Send + 'static,
) -> Result<T, Problem> {
    let done = tokio::task::spawn_blocking(move || work(&app)).await;
    Ok(done.map_err(|error| Problem(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))??)
}

/// A port that is bound, and serves nothing yet.
pub struct Server {
    listener: TcpListener,
    settings: Settings,
    token: String,
}

impl Server {
    /// If it `may_move`, it takes another port when its own is in use.
    pub fn bind(settings: Settings, may_move: bool) -> anyhow::Result<Self> {
        let Settings { host, port, opens_reads, .. } = settings;
        ensure!(
            host.is_loopback() || opens_reads,
            "ui.host is {host}, where the token would cross the network as plain text; use an SSH tunnel, or set gale.ui.open.reads to serve only monitoring tools there"
        );
        ensure!(
            host.is_loopback() || host.is_unspecified(),
            "ui.host is {host}, which leaves out loopback, where the dashboard is served; use 0.0.0.0"
        );
        // An open page keeps sending its token to whoever has the port next, so none outlasts its server.
        let token = gale_cluster::new_token()?;
        let listener = TcpListener::bind((host, port))
            .or_else(|error| if may_move { TcpListener::bind((host, 0)) } else { Err(error) });
        Ok(Self { listener: listener.with_context(|| format!("port {port} (ui.port sets another)"))?, settings, token })
    }

    /// The address of the dashboard, with the token.
    pub fn link(&self) -> std::io::Result<String> {
        let mut address = self.listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Ok(format!("http://{address}/?token={}", self.token))
    }

    /// Serves on threads of its own, for as long as the process lives. `configuration` must have no secrets.
    pub fn start(self, control: Arc<dyn Control>, configuration: serde_json::Value) -> std::io::Result<()> {
        let Self { listener, settings, token } = self;
        let app = Arc::new(App { control, settings, token, configuration, history: Mutex::default() });
        let (runtime, sampled) = (
            tokio::runtime::Builder::new_current_thread()
                .max_blocking_threads(8)
                .thread_name("gale-http")
                .enable_all()
                .build()?,
            app.clone(),
        );
        listener.set_nonblocking(true)?;
        std::thread::Builder::new().name("gale-sampler".into()).spawn(move || sample(&sampled))?;
        std::thread::Builder::new()
            .name("gale-http".into())
            .spawn(move || runtime.block_on(serve(listener, app)))
            .map(drop)
    }
}

/// Workers report on the second, so this looks half way between.
fn sample(app: &App) {
    loop {
        if let Ok(cluster) = app.control.list() {
            let views = cluster
                .topologies
                .iter()
                .map(|brief| app.control.describe(brief.id, false).unwrap_or_else(|_| brief.clone()))
                .collect();
            app.history.lock().sample(views, &cluster);
        }
        let past = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_millis();
        std::thread::sleep(Duration::from_millis(
            (1500 - past).min(if past < 250 { 500 - past } else { u32::MAX }).into(),
        ));
    }
}

async fn serve(listener: TcpListener, app: Arc<App>) -> std::io::Result<()> {
    let routes = Router::new().nest("/api/v1", storm::routes()).merge(prometheus::routes()).merge(dashboard::routes());
    let routes = routes.fallback(async || Problem(StatusCode::NOT_FOUND, "there is no such endpoint".to_owned()));
    let routes = routes
        .layer(DefaultBodyLimit::max(BODY_BYTES_MAX))
        .layer(middleware::from_fn_with_state(app.clone(), guard::guard))
        .with_state(app);
    let (listener, seats) = (tokio::net::TcpListener::from_std(listener)?, Arc::new(Semaphore::new(CONNECTIONS_MAX)));
    while let Ok(seat) = seats.clone().acquire_owned().await {
        let Ok((socket, peer)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (service, mut server) =
            (TowerToHyperService::new(routes.clone().layer(Extension(peer))), http1::Builder::new());
        server.keep_alive(false).timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(HEAD_BYTES_MAX);
        tokio::spawn(async move {
            (tokio::time::timeout(3 * PATIENCE, server.serve_connection(TokioIo::new(socket), service)).await, seat)
        });
    }
    Ok(())
}
