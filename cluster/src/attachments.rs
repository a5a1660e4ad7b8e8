//! A client's lines to the workers of a topology that it waits for.

use std::collections::BTreeMap;
use std::sync::Arc;

use gale_engine::remote::WorkerId;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};

use crate::client::RETRY_PAUSE;
use crate::daemon::Complaint;
use crate::protocol::{Member, TopologyId, TopologyView};
use crate::settings::address;
use crate::transport::Transport;
use crate::wire::worker_client::WorkerClient;
use crate::worker::Greeting;
use crate::{Client, Line};

impl Client {
    /// `serve` is called on a thread of its own with each line that opens, and the name of its node.
    pub fn attach(&self, topology: TopologyId, serve: impl Fn(Line, &str) + Send + Sync + 'static) -> Attachments<'_> {
        Attachments { client: self, topology, serve: Arc::new(serve), lines: BTreeMap::new() }
    }
}

type Serve = Arc<dyn Fn(Line, &str) + Send + Sync>;

/// Keeps a [`Line`] open to each worker of a topology.
pub struct Attachments<'a> {
    client: &'a Client,
    topology: TopologyId,
    serve: Serve,
    lines: BTreeMap<WorkerId, AbortHandle>,
}

impl Attachments<'_> {
    /// Opens lines to the workers that `view` has, and cuts all others.
    pub fn follow(&mut self, view: &TopologyView) {
        let members = BTreeMap::from_iter(view.workers.iter().map(|worker| (worker.member.id, &worker.member)));
        self.lines.extract_if(.., |id, _| !members.contains_key(id)).for_each(|(_, line)| line.abort());
        for (id, member) in members {
            let keep = || keep_line(self.client.transport.clone(), self.topology, member.clone(), self.serve.clone());
            self.lines.entry(id).or_insert_with(|| self.client.runtime.spawn(keep()).abort_handle());
        }
    }
}

impl Drop for Attachments<'_> {
    fn drop(&mut self) {
        self.lines.values().for_each(AbortHandle::abort);
    }
}

async fn keep_line(transport: Transport, topology: TopologyId, member: Member, serve: Serve) {
    let (mut complaint, mut failing_since) = (Complaint::default(), None);
    loop {
        let open = async {
            let (channel, (line, inlet, written)) =
                (transport.connect(&address(&member.host, member.port)).await?, Line::new());
            let greeting = Greeting { topology, to: member.id, ..Greeting::default() };
            let chunks = WorkerClient::new(channel).attach(greeting.on(written)).await?.into_inner();
            let (serve, node) = (serve.clone(), member.node.clone());
            std::thread::Builder::new().name("gale-line".into()).spawn(move || serve(line, &node))?;
            inlet.feed(chunks).await;
            anyhow::Ok(())
        };
        match open.await {
            Err(error) if failing_since.get_or_insert_with(Instant::now).elapsed() > transport.timeout => complaint
                .make(format!(
                    "{} gets no work, since this machine cannot reach port {} of {}: {error}",
                    member.node, member.port, member.host
                )),
            Err(_) => {}
            Ok(()) => failing_since = None,
        }
        sleep(RETRY_PAUSE).await;
    }
}
