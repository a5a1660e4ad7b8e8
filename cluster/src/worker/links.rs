//! The sending ends of a worker's links. Each is opened when it is first needed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::Duration;

use gale_engine::TaskId;
use gale_engine::remote::{Network, News, Parcel, Receipt, Room, Site, WorkerId};
use parking_lot::Mutex;
use prost::Message;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tonic::transport::Channel;

use super::Greeting;
use crate::protocol::{Deployment, Member, TopologyId};
use crate::settings::address;
use crate::transport::Transport;
use crate::wire::frame::Content;
use crate::wire::worker_client::WorkerClient;
use crate::wire::{Credit, Frame};

const RETRY_PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Data,
    Acks,
}

enum Item {
    Parcel(Parcel, Receipt),
    News(News),
}

pub(super) struct Links {
    pub transport: Transport,
    pub worker: (TopologyId, WorkerId),
    /// The one that this worker routes by. A worker that it does not have is fenced off.
    pub deployment: watch::Sender<Arc<Deployment>>,
    pub site: OnceLock<Site>,
    runtime: Handle,
    lanes: Mutex<HashMap<(WorkerId, Lane), mpsc::UnboundedSender<Item>>>,
    /// The acks that have not been sent yet. The engine keeps count of the parcels.
    unsent: AtomicUsize,
    failing_since: Mutex<BTreeMap<WorkerId, Instant>>,
}

/// What one call has carried.
#[derive(Default)]
struct Carried {
    /// `None` once the call has ended.
    queue: Option<mpsc::UnboundedReceiver<Item>>,
    uncredited: HashMap<u64, Receipt>,
    parcels: u64,
    /// Whose trees its tuples are in.
    spouts: BTreeSet<TaskId>,
}

pub(super) struct Sender(pub Arc<Links>);

impl Network for Sender {
    fn send(&self, to: WorkerId, parcel: Parcel, receipt: Receipt) {
        self.0.enqueue(to, Lane::Data, Item::Parcel(parcel, receipt));
    }

    fn report(&self, to: WorkerId, news: News) {
        self.0.unsent.fetch_add(1, SeqCst);
        self.0.enqueue(to, Lane::Acks, Item::News(news));
    }
}

impl Links {
    pub fn new(transport: Transport, worker: (TopologyId, WorkerId)) -> Arc<Self> {
        let (deployment, site, lanes, unsent, failing_since) = Default::default();
        Arc::new(Self { transport, worker, deployment, site, runtime: Handle::current(), lanes, unsent, failing_since })
    }

    pub fn site(&self) -> &Site {
        self.site.get().expect("the engine is there before any traffic")
    }

    pub fn is_idle(&self) -> bool {
        self.unsent.load(SeqCst) == 0
    }

    pub fn note_failure(&self, id: WorkerId) {
        self.failing_since.lock().entry(id).or_insert_with(Instant::now);
    }

    pub fn note_success(&self, id: WorkerId) {
        self.failing_since.lock().remove(&id);
    }

    pub fn unreachable(&self) -> Vec<WorkerId> {
        self.failing_since
            .lock()
            .iter()
            .filter(|(_, since)| since.elapsed() >= self.transport.timeout)
            .map(|(&id, _)| id)
            .collect()
    }

    pub fn greeting(&self, to: WorkerId, resumes: bool) -> Greeting {
        Greeting {
            topology: self.worker.0,
            from: Some(self.worker.1),
            to,
            version: self.deployment.borrow().layout.version,
            resumes,
        }
    }

    pub async fn connect(&self, member: &Member) -> std::io::Result<WorkerClient<Channel>> {
        let channel = self.transport.connect(&address(&member.host, member.port)).await?;
        Ok(WorkerClient::new(channel).max_decoding_message_size(crate::transport::MESSAGE_BYTES_MAX))
    }

    /// Ends when `id` is no longer a member, and returns whether it left in good order.
    pub async fn departure(&self, id: WorkerId) -> bool {
        let mut was_leaving = false;
        let mut has_gone = |deployment: &Arc<Deployment>| {
            deployment.member(id).inspect(|member| was_leaving = member.is_leaving).is_none()
        };
        _ = self.deployment.subscribe().wait_for(&mut has_gone).await;
        was_leaving
    }

    fn enqueue(self: &Arc<Self>, to: WorkerId, lane: Lane, item: Item) {
        let mut lanes = self.lanes.lock();
        let open = || {
            let (sender, queue) = mpsc::unbounded_channel();
            self.runtime.spawn(self.clone().keep_open(to, lane, queue));
            sender
        };
        _ = lanes.entry((to, lane)).or_insert_with(open).send(item);
    }

    /// Takes `item` out of the queue, as a frame.
    fn carry(&self, item: Item, carried: &mut Carried) -> Frame {
        let content = match item {
            Item::Parcel(parcel, receipt) => {
                carried.spouts.extend(parcel.spouts());
                let parcel = crate::wire::Parcel::from(parcel);
                receipt.count_bytes(parcel.encoded_len());
                carried.uncredited.insert(carried.parcels, receipt);
                carried.parcels += 1;
                Content::Parcel(parcel)
            }
            Item::News(news) => {
                self.unsent.fetch_sub(1, SeqCst);
                Content::News(news.into())
            }
        };
        Frame { version: self.deployment.borrow().layout.version, content: Some(content) }
    }

    async fn call(
        self: &Arc<Self>,
        member: &Member,
        resumes: &mut bool,
        carried: &Arc<Mutex<Carried>>,
    ) -> anyhow::Result<()> {
        let (mut client, links, shared) = (self.connect(member).await?, self.clone(), carried.clone());
        let greeting = self.greeting(member.id, std::mem::replace(resumes, true));
        let frames = futures_util::stream::poll_fn(move |context| {
            let carried = &mut *shared.lock();
            let item =
                std::task::ready!(carried.queue.as_mut().map_or(Poll::Ready(None), |queue| queue.poll_recv(context)));
            Poll::Ready(item.map(|item| links.carry(item, carried)))
        });
        let mut credits = client.link(greeting.on(frames)).await?.into_inner();
        self.note_success(member.id);
        while let Some(Credit { parcels, costs, is_fed }) = credits.message().await? {
            for (parcel, nanos) in parcels.into_iter().zip(costs) {
                let receipt = carried.lock().uncredited.remove(&parcel);
                receipt
                    .into_iter()
                    .for_each(|receipt| receipt.credit(Room { cost: Duration::from_nanos(nanos), is_fed }));
            }
        }
        Ok(())
    }

    /// A call that ends may have lost tuples, on the way or in the other worker, so their trees are failed at once.
    async fn keep_open(self: Arc<Self>, to: WorkerId, lane: Lane, mut queue: mpsc::UnboundedReceiver<Item>) {
        let (mut resumes, mut departure) = (false, std::pin::pin!(self.departure(to)));
        loop {
            let member = self.deployment.borrow().member(to).cloned();
            let carried = Arc::new(Mutex::new(Carried { queue: Some(queue), ..Carried::default() }));
            let call = async {
                futures_util::future::OptionFuture::from(
                    member.as_ref().map(|member| self.call(member, &mut resumes, &carried)),
                )
                .await;
            };
            let left = tokio::select! { biased; in_order = &mut departure => Some(in_order), () = call => None };
            let mut carried = std::mem::take(&mut *carried.lock());
            queue = carried.queue.take().expect("only this takes it");
            if left.is_some() {
                self.lanes.lock().remove(&(to, lane));
                self.note_success(to);
                std::iter::from_fn(|| queue.try_recv().ok()).for_each(|item| _ = self.carry(item, &mut carried));
            }
            let is_leaving =
                left.unwrap_or_else(|| self.deployment.borrow().member(to).is_some_and(|member| member.is_leaving));
            if !(is_leaving && carried.uncredited.is_empty()) {
                let node = member.map_or_else(|| "another worker".to_owned(), |member| member.node);
                self.site().lose(Some(&carried.spouts), &format!("the link to {node} broke"));
            }
            if left.is_some() {
                return;
            }
            self.note_failure(to);
            drop(carried);
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}
