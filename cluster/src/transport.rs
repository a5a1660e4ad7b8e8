//! gRPC over connections that have been checked.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tonic::Status;
use tonic::transport::{Channel, Endpoint};

use crate::Settings;
use crate::security::Credentials;
use crate::wire::Chunk;

/// Credits bound what is on its way, so these only need to keep a fast link full.
const WINDOW_BYTES: u32 = 4 << 20;
const FRAME_BYTES: u32 = 1 << 20;
/// Only members of the cluster get as far as sending a message, and one tuple may be large.
pub(crate) const MESSAGE_BYTES_MAX: usize = 1 << 31;
/// What streams of bytes are cut into.
pub(crate) const CHUNK_BYTES: usize = 256 << 10;

pub(crate) type Replies<T> = futures_util::stream::BoxStream<'static, Result<T, Status>>;

/// A connection is given up when the other end has been silent for `timeout`.
#[derive(Clone)]
pub(crate) struct Transport {
    pub credentials: Credentials,
    pub timeout: Duration,
}

impl Transport {
    pub fn new(credentials: Credentials, settings: &Settings) -> Self {
        Self { credentials, timeout: settings.timeout() }
    }

    pub async fn connect(&self, address: &str) -> io::Result<Channel> {
        let mut io = Some(timeout(self.timeout, self.credentials.dial(address)).await??);
        // Whoever loses a connection has to know of it, so there is no second one.
        let connector = tower::service_fn(move |_| {
            std::future::ready(io.take().map(TokioIo::new).ok_or(io::Error::from(io::ErrorKind::NotConnected)))
        });
        let endpoint = Endpoint::from_static("http://gale")
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(2 * WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .http2_keep_alive_interval(self.timeout / 4)
            .keep_alive_timeout(self.timeout * 3 / 4);
        endpoint.connect_with_connector(connector).await.map_err(io::Error::other)
    }

    pub async fn serve<S>(self, listener: TcpListener, service: S) -> Infallible
    where
        S: tower::Service<
                hyper::Request<Incoming>,
                Response = hyper::Response<tonic::body::Body>,
                Error = Infallible,
                Future: Send,
            >,
        S: Clone + Send + 'static,
    {
        loop {
            let Ok((socket, _)) = listener.accept().await else {
                // It is out of descriptors, most likely.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (this, service) = (self.clone(), TowerToHyperService::new(service.clone()));
            tokio::spawn(async move {
                let Ok(Ok(io)) = timeout(this.timeout, this.credentials.admit(socket)).await else { return };
                let mut server = http2::Builder::new(TokioExecutor::new());
                server.timer(TokioTimer::new()).keep_alive_interval(this.timeout / 2).keep_alive_timeout(this.timeout);
                server.initial_stream_window_size(WINDOW_BYTES).initial_connection_window_size(2 * WINDOW_BYTES);
                _ = server.max_frame_size(FRAME_BYTES).serve_connection(TokioIo::new(io), service).await;
            });
        }
    }
}

impl Chunk {
    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self { data: serde_json::to_vec(value).expect("messages have a JSON form").into() }
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, Status> {
        serde_json::from_slice(&self.data)
            .map_err(|error| Status::invalid_argument(format!("{error}; run one version of Gale everywhere")))
    }
}
