//! Storm's REST API, with its names and types. Latencies and capacities are text, as they are there.

mod cluster;
mod topology;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use gale_cluster::protocol::{ClusterView, Request, TopologyId};
use serde::Deserialize;
use serde_json::{Value, json};

use self::topology::Page;
use super::{App, Problem, blocking};
use crate::{Error, Result, find};

type Reply = std::result::Result<Json<Value>, Problem>;

#[derive(Deserialize)]
struct Place {
    id: String,
    #[serde(default)]
    component: String,
}

#[derive(Deserialize)]
struct Span {
    window: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct RebalanceBody {
    rebalance_options: RebalanceOptions,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct RebalanceOptions {
    num_workers: Option<NonZeroUsize>,
    executors: BTreeMap<String, usize>,
}

pub(super) fn routes() -> Router<Arc<App>> {
    let of_cluster = |make: fn(&ClusterView) -> Value| {
        get(async move |State(app)| blocking(app, move |app| Ok(make(&app.control.list()?))).await.map(Json))
    };
    let of_topology = |make: fn(&Page, &str) -> Result<Value>| {
        get(async move |State(app), Path(Place { id, component }), Query(Span { window })| {
            blocking(app, move |app| make(&Page::new(app, &id, window.as_deref())?, &component)).await.map(Json)
        })
    };
    let switch = |name, is_active| {
        post(async move |State(app), Path(id)| {
            operate(app, id, name, move |id| Ok(Request::SetActive(id, is_active))).await
        })
    };
    let kill = async |State(app), Path((id, wait))| {
        operate(app, id, "kill", move |id| Ok(Request::Kill { id, wait_secs: seconds(wait)? })).await
    };
    Router::new()
        .route("/cluster/summary", of_cluster(cluster::summary))
        .route("/cluster/configuration", get(async |State(app): State<Arc<App>>| Json(app.configuration.clone())))
        .route("/nimbus/summary", of_cluster(cluster::nimbuses))
        .route("/supervisor/summary", of_cluster(cluster::supervisors))
        .route("/topology/summary", of_cluster(cluster::topologies))
        .route("/topology/{id}", of_topology(|page, _| Ok(page.topology())))
        .route("/topology/{id}/metrics", of_topology(|page, _| Ok(page.metrics())))
        .route("/topology/{id}/component/{component}", of_topology(Page::component))
        .route("/topology-workers/{id}", of_topology(|page, _| Ok(page.ports())))
        .route("/topology/{id}/activate", switch("activate", true))
        .route("/topology/{id}/deactivate", switch("deactivate", false))
        .route("/topology/{id}/kill/{wait}", post(kill))
        .route("/topology/{id}/rebalance/{wait}", post(rebalance))
}

fn seconds(wait: String) -> Result<Option<f64>> {
    wait.parse::<u32>()
        .map(|wait| Some(wait.into()))
        .map_err(|_| Error::Refused(format!("the wait is {wait:?}; give a whole number of seconds")))
}

async fn operate(
    app: Arc<App>,
    id: String,
    operation: &'static str,
    request: impl FnOnce(TopologyId) -> Result<Request> + Send + 'static,
) -> Reply {
    let done = json!({"topologyOperation": operation, "topologyId": id, "status": "success"});
    blocking(app, move |app| app.control.order(request(find(&*app.control, &id)?)?)).await.map(|()| Json(done))
}

async fn rebalance(State(app): State<Arc<App>>, Path((id, wait)): Path<(String, String)>, body: Bytes) -> Reply {
    let request = move |id| {
        let example = r#"{"rebalanceOptions": {"numWorkers": 2, "executors": {"count": 4}}}"#;
        let body = if body.is_empty() { Ok(RebalanceBody::default()) } else { serde_json::from_slice(&body) };
        let RebalanceOptions { num_workers, executors } =
            body.map_err(|error| Error::Refused(format!("{error}; write it as {example}")))?.rebalance_options;
        Ok(Request::Rebalance {
            id,
            wait_secs: seconds(wait)?,
            workers: num_workers.map(NonZeroUsize::get),
            executors: executors.into_iter().collect(),
        })
    };
    operate(app, id, "rebalance", request).await
}

/// As in `2h 5m 9s`.
fn uptime(seconds: f64) -> String {
    let whole = seconds as u64;
    let parts = [(whole / 86_400, 'd'), (whole / 3600 % 24, 'h'), (whole / 60 % 60, 'm'), (whole % 60, 's')];
    Vec::from_iter(
        parts
            .iter()
            .skip_while(|&&(count, unit)| count == 0 && unit != 's')
            .map(|(count, unit)| format!("{count}{unit}")),
    )
    .join(" ")
}

/// The fields of all the `objects`.
fn joined<const N: usize>(objects: [Value; N]) -> Value {
    objects
        .into_iter()
        .flat_map(|object| if let Value::Object(fields) = object { fields } else { Default::default() })
        .collect()
}
