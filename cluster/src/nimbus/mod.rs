//! The daemon that decides what runs where, or stands by to.

mod service;
mod shelf;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};

use self::service::{Call, Service};
use self::shelf::Shelf;
use crate::daemon::{self, Clock, Complaint};
use crate::protocol::{Answer, Leader, NimbusView, Orders};
use crate::security::Credentials;
use crate::store::{Candidate, RETRY_PAUSE, Store, is_passing};
use crate::transport::{MESSAGE_BYTES_MAX, Transport};
use crate::wire::nimbus_server::NimbusServer;
use crate::{Settings, settings};

/// How often the leader looks at the time when nothing else happens.
const TICK_MAX: Duration = Duration::from_millis(250);
const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(30);

struct Nimbus {
    settings: Settings,
    transport: Transport,
    address: String,
    shelf: Shelf,
    /// Where calls go while this one leads.
    desk: watch::Sender<Option<mpsc::UnboundedSender<Call>>>,
}

/// Runs until the process is told to stop.
pub fn run(settings: Settings) -> anyhow::Result<()> {
    let transport = Transport::new(Credentials::for_daemon(&settings)?, &settings);
    let (folder, _lock) = daemon::claim_folder(settings.local_folder().join("nimbus"))?;
    daemon::runtime()?.block_on(async {
        let listener = TcpListener::bind((settings.bind, settings.nimbus_port)).await;
        let listener =
            listener.with_context(|| format!("port {} (gale.nimbus.port sets another)", settings.nimbus_port))?;
        let address = settings::address(&settings.advertised_host(), listener.local_addr()?.port());
        let (shelf, (desk, open_desk)) = (Shelf::new(folder.join("bundles"))?, watch::channel(None));
        let service = NimbusServer::new(Service { desk: open_desk, shelf: shelf.clone() })
            .max_decoding_message_size(MESSAGE_BYTES_MAX);
        tokio::spawn(transport.clone().serve(listener, service));
        tracing::info!("nimbus listens on {address}");
        let (nimbus, mut store) = (Nimbus { settings, transport, address, shelf, desk }, None);
        let stopped = tokio::select! {
            failed = nimbus.keep_standing(&mut store) => failed.map(drop),
            () = daemon::stop_signal()? => Ok(()),
        };
        futures_util::future::OptionFuture::from(store.map(Store::close)).await;
        stopped
    })
}

fn view_of(candidate: &Candidate, leader: &Candidate, now: Duration) -> NimbusView {
    let (host, port) = candidate.address.rsplit_once(':').unwrap_or_default();
    let uptime_secs = now.saturating_sub(Duration::from_millis(candidate.since)).as_secs_f64();
    NimbusView {
        host: host.to_owned(),
        port: port.parse().unwrap_or_default(),
        is_leader: candidate == leader,
        uptime_secs,
    }
}

impl Nimbus {
    async fn keep_standing(&self, slot: &mut Option<Store>) -> anyhow::Result<Infallible> {
        let mut complaint = Complaint::default();
        loop {
            let store = match slot.take().filter(|store| !store.has_ended()) {
                Some(store) => slot.insert(store),
                None => slot.insert(Store::connect(&self.settings, &self.transport.credentials.token).await?),
            };
            let ended = tokio::select! {
                failed = self.stand(store) => failed.map(drop),
                () = store.doubt() => Ok(()),
            };
            if self.desk.send_replace(None).is_some() {
                tracing::warn!("this nimbus no longer leads, since it is not sure of its session");
            }
            match ended {
                Err(error) if is_passing(&error) => complaint.make(format!("ZooKeeper: {error}")),
                ended => ended?,
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn stand(&self, store: &Store) -> anyhow::Result<Infallible> {
        let own = store.stand_for_election(&self.address).await?;
        let (news, mut candidates) = watch::channel(Vec::new());
        let follow = async {
            loop {
                let (candidates, watcher) = store.nimbuses().await?;
                news.send_replace(candidates);
                watcher.changed().await;
            }
        };
        let elect = async {
            candidates.wait_for(|all| all.first() == Some(&own)).await?;
            self.lead(store, &own, &candidates).await
        };
        let keep_house = async {
            loop {
                let others =
                    store.nimbuses().await?.0.into_iter().filter(|other| *other != own).map(|other| other.address);
                let wanted = store.load().await?.topologies.into_values().map(|record| record.spec.bundle).collect();
                self.shelf.keep(&wanted, &self.transport, &Vec::from_iter(others)).await;
                tokio::time::sleep(HOUSEKEEPING_INTERVAL).await;
            }
        };
        tokio::select! { failed = follow => failed, failed = elect => failed, failed = keep_house => failed }
    }

    async fn lead(
        &self,
        store: &Store,
        own: &Candidate,
        candidates: &watch::Receiver<Vec<Candidate>>,
    ) -> anyhow::Result<Infallible> {
        let (mut clock, timeout, strategy) =
            (Clock::start(), self.settings.timeout(), self.settings.strategy.unwrap_or_default());
        let mut leader =
            Leader::new(own.epoch, store.load().await?, store.node_names().await?, timeout, strategy, clock.now());
        let ((desk, mut calls), mut supervisors) =
            (mpsc::unbounded_channel(), BTreeMap::<_, watch::Sender<Option<Orders>>>::new());
        let era = store.era().await?;
        self.desk.send_replace(Some(desk));
        tracing::info!("this nimbus leads, in epoch {}", own.epoch);
        loop {
            let (mut arrived, mut answers) = (Vec::new(), Vec::new());
            _ = tokio::time::timeout(TICK_MAX.min(timeout / 8), calls.recv_many(&mut arrived, 4096)).await;
            leader.set_time(clock.now());
            for call in arrived {
                match call {
                    Call::Ask(request, reply) => answers.push((leader.answer(request), reply)),
                    Call::Report(report, orders) => {
                        supervisors.extend(
                            orders
                                .map(|orders| ((report.info.resources.name.clone(), report.info.incarnation), orders)),
                        );
                        leader.hear(*report);
                    }
                }
            }
            for change in leader.advance() {
                store.write(own, &change).await?;
            }
            let orders_of = leader.orders();
            supervisors.retain(|(name, incarnation), sender| {
                let orders = Some(Orders { era, ..orders_of(name, *incarnation) });
                sender.send_if_modified(|last| std::mem::replace(last, orders) != *last);
                !sender.is_closed()
            });
            for (mut answer, reply) in answers {
                if let Answer::Cluster(view) = &mut answer {
                    view.nimbuses =
                        candidates.borrow().iter().map(|candidate| view_of(candidate, own, clock.now())).collect();
                }
                _ = reply.send(answer);
            }
        }
    }
}
