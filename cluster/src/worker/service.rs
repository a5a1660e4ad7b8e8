//! The receiving ends of a worker's links.

use std::sync::Arc;
use std::task::Poll;

use futures_util::{StreamExt, stream};
use gale_engine::remote::{Arrival, Room, WorkerId};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tonic::metadata::MetadataValue;
use tonic::{Request, Response, Status, Streaming};

use super::Attendant;
use super::links::Links;
use crate::protocol::TopologyId;
use crate::transport::Replies;
use crate::wire::frame::Content;
use crate::wire::{Chunk, Credit, Frame, Group, Groups};
use crate::{Line, wire};

const GREETING_KEY: &str = "gale-greeting-bin";

/// Who calls a worker, and whom it takes that for.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub topology: TopologyId,
    /// `None` for a client.
    pub from: Option<WorkerId>,
    pub to: WorkerId,
    /// Of the caller's layout.
    pub version: u64,
    /// Whether an earlier call for the same purpose has broken.
    pub resumes: bool,
}

impl Greeting {
    pub fn on<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert_bin(GREETING_KEY, MetadataValue::from_bytes(&Chunk::of(self).data));
        request
    }
}

pub(super) struct Service {
    pub links: Arc<Links>,
    /// The version of the layout whose tasks this worker has let go of.
    pub released: tokio::sync::watch::Receiver<u64>,
    pub attendant: Option<Attendant>,
}

impl Service {
    /// Waits until this worker's layout is as new as the caller's, and then refuses one that has no part in it.
    async fn admit<T>(&self, request: Request<T>) -> Result<(Greeting, T), Status> {
        let data = request.metadata().get_bin(GREETING_KEY).and_then(|value| value.to_bytes().ok()).unwrap_or_default();
        let (greeting, stranger) =
            (Chunk { data }.parse::<Greeting>()?, || Status::failed_precondition("it is no worker of this topology"));
        if (greeting.topology, greeting.to) != self.links.worker {
            return Err(stranger());
        }
        _ = self.released.clone().wait_for(|&version| version >= greeting.version).await;
        let is_member = greeting.from.is_none_or(|from| self.links.deployment.borrow().member(from).is_some());
        if is_member { Ok((greeting, request.into_inner())) } else { Err(stranger()) }
    }
}

#[tonic::async_trait]
impl wire::worker_server::Worker for Service {
    type LinkStream = Replies<Credit>;
    type HandOverStream = Replies<Group>;
    type AttachStream = Replies<Chunk>;

    async fn link(&self, request: Request<Streaming<Frame>>) -> Result<Response<Replies<Credit>>, Status> {
        let (Greeting { from, resumes, .. }, mut frames) = self.admit(request).await?;
        let (links, mut released, (arrivals, mut arrived)) =
            (self.links.clone(), self.released.clone(), mpsc::unbounded_channel());
        // With a gap in its acks, a tree could seem complete that is not.
        if resumes {
            links.site().lose(None, "a link broke");
        }
        tokio::spawn(async move {
            let receive = async {
                while let Some(Frame { version, content }) = frames.message().await.ok()? {
                    released.wait_for(|&own| own >= version).await.ok()?;
                    match content? {
                        Content::Parcel(parcel) => arrivals.send(links.site().deliver(parcel.decode()?)).ok()?,
                        Content::News(news) => links.site().hear(news.into())?,
                    }
                }
                Some(())
            };
            tokio::select! { biased; _ = links.departure(from.unwrap_or_default()) => {}, _ = receive => {} }
        });
        // A parcel is credited once its task has room again, so each task holds back only its own senders.
        let (links, mut waiting, mut count) = (self.links.clone(), Vec::<(u64, Arrival)>::new(), 0..);
        let credits = stream::poll_fn(move |context| {
            while let Poll::Ready(arrival) = arrived.poll_recv(context) {
                let Some(arrival) = arrival else { return Poll::Ready(None) };
                waiting.extend(count.next().map(|number| (number, arrival)));
            }
            let mut credit = Credit::default();
            waiting.retain(|(number, arrival)| {
                let Some(Room { cost, is_fed }) = links.site().poll_room(arrival, context.waker()) else { return true };
                credit.is_fed = is_fed;
                credit.parcels.push(*number);
                credit.costs.push(cost.as_nanos() as u64);
                false
            });
            if credit.parcels.is_empty() { Poll::Pending } else { Poll::Ready(Some(Ok(credit))) }
        });
        Ok(credits.boxed().into())
    }

    async fn hand_over(&self, request: Request<Groups>) -> Result<Response<Replies<Group>>, Status> {
        let ((_, Groups { component, groups }), links) = (self.admit(request).await?, self.links.clone());
        let copy = move |number| {
            let (version, states) = links.site().hand_over(component as usize, number as usize)?;
            Some(Group { number, version, states: states.into() })
        };
        Ok(stream::iter(groups.into_iter().filter_map(copy)).map(Ok).boxed().into())
    }

    async fn attach(&self, request: Request<Streaming<Chunk>>) -> Result<Response<Replies<Chunk>>, Status> {
        let ((_, chunks), (line, inlet, written)) = (self.admit(request).await?, Line::new());
        let attendant =
            self.attendant.clone().ok_or_else(|| Status::unimplemented("its topology has no use for a client"))?;
        std::thread::Builder::new().name("gale-line".into()).spawn(move || attendant(line))?;
        tokio::spawn(inlet.feed(chunks));
        Ok(written.map(Ok).boxed().into())
    }
}
