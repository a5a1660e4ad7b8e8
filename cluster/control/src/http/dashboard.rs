//! The dashboard's files, and its routes.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::routing::{get, post};
use axum::{Json, Router};
use gale_cluster::protocol::Request;
use gale_engine::Knob;
use serde::Deserialize;
use serde_json::{Value, json};

use super::activity::describe;
use super::{App, blocking};
use crate::{Error, Result, find};

macro_rules! files {
    ($($path:literal => $name:literal as $kind:literal),*) => {
        [$(($path, concat!("text/", $kind, "; charset=utf-8"), include_str!(concat!("../../dashboard/", $name)))),*]
    };
}

const FILES: [(&str, &str, &str); 9] = files!(
    "/" => "index.html" as "html", "/style.css" => "style.css" as "css", "/app.js" => "app.js" as "javascript",
    "/dom.js" => "dom.js" as "javascript", "/charts.js" => "charts.js" as "javascript", "/graph.js" => "graph.js" as "javascript",
    "/care.js" => "care.js" as "javascript", "/cluster.js" => "cluster.js" as "javascript", "/topology.js" => "topology.js" as "javascript"
);

pub(super) fn is_file(path: &str) -> bool {
    FILES.iter().any(|file| file.0 == path)
}

#[derive(Deserialize)]
struct Wish {
    logs: Option<bool>,
}

pub(super) fn routes() -> Router<Arc<App>> {
    let file = |router: Router<_>, (path, kind, text)| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], text)))
    };
    let topology = async |State(app), Path(id): Path<String>, Query(Wish { logs })| {
        blocking(app, move |app| topology(app, &id, logs == Some(true))).await.map(Json)
    };
    let set = async |State(app), Path(id): Path<String>, body: Bytes| {
        blocking(app, move |app| set(app, &id, &body)).await.map(Json)
    };
    FILES
        .into_iter()
        .fold(Router::new(), file)
        .route("/api/gale/cluster", get(async |State(app)| blocking(app, |app| app.control.list()).await.map(Json)))
        .route("/api/gale/topology/{id}", get(topology))
        .route("/api/gale/topology/{id}/knob", post(set))
}

fn set(app: &App, id: &str, body: &[u8]) -> Result<Value> {
    let (id, knob) = (find(&*app.control, id)?, serde_json::from_slice(body));
    app.control.order(
        match knob.map_err(|error| Error::Refused(format!("{error}; write it as {{\"batch_size\": 1000}}")))? {
            Knob::Parallelism(component, count) => {
                Request::Rebalance { id, wait_secs: None, workers: None, executors: vec![(component, count)] }
            }
            Knob::Ackers(_) => {
                return Err(Error::Refused(
                    "acking decides what a failure loses, so it is set only at the start".to_owned(),
                ));
            }
            knob => Request::Set(id, knob),
        },
    )?;
    Ok(json!({"status": "success"}))
}

fn topology(app: &App, id: &str, with_logs: bool) -> Result<Value> {
    let view = app.control.describe(find(&*app.control, id)?, with_logs)?;
    let mut history = app.history.lock();
    let track = history.track(view.id);
    Ok(describe(view, track))
}
