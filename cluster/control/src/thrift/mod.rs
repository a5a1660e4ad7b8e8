//! The calls of Storm's Nimbus that clients without a JVM make: framed, binary, on loopback, and for allowed users only.

mod calls;
mod peer;
mod submission;
mod value;
mod views;

use std::io::{BufReader, Read};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType, TOutputProtocol,
    TType,
};
use thrift::transport::TFramedWriteTransport;
use thrift::{ApplicationError, ApplicationErrorKind, TConfiguration};
use tokio::sync::Semaphore;

use self::calls::{Exception, Throws, Uploads};
use self::value::{Value, fields, text};
use crate::{Control, Settings};

/// Storm's own limit is 1 MiB.
const FRAME_BYTES_MAX: usize = 4 << 20;
/// The most connections, and how long each may be silent. Strangers are only told that they are refused, and cannot keep others out.
const FOR_USERS: (usize, Duration) = (64, Duration::from_secs(600));
const FOR_STRANGERS: (usize, Duration) = (4, Duration::from_secs(1));

/// A topology that has come, as a Flux file with its `resources/` beside it.
pub struct Submission<'a> {
    /// The file.
    pub flux: &'a Path,
    /// The user who has sent it.
    pub owner: &'a str,
    /// Whether its spouts are to run at once.
    pub is_active: bool,
}

/// Puts a [`Submission`] on the cluster.
pub type Submit = Box<dyn Fn(Submission) -> anyhow::Result<()> + Send + Sync>;

struct Server {
    control: Arc<dyn Control>,
    submit: Submit,
    configuration: serde_json::Value,
    port: u16,
    users: Vec<String>,
    uploads: Uploads,
}

/// Serves on threads of its own, if the `settings` have a port for it. `configuration` must have no secrets.
pub fn start(
    settings: &Settings,
    control: Arc<dyn Control>,
    submit: Submit,
    configuration: serde_json::Value,
) -> anyhow::Result<()> {
    let Some(port) = settings.thrift_port else { return Ok(()) };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("port {port} (nimbus.thrift.port sets another)"))?;
    let (port, users) = (listener.local_addr()?.port(), settings.users.clone());
    let server = Arc::new(Server { control, submit, configuration, port, users, uploads: Uploads::default() });
    tracing::info!("Thrift listens on port {port} of loopback");
    let accept = move || {
        let rooms = [FOR_USERS, FOR_STRANGERS].map(|(seats, patience)| (Arc::new(Semaphore::new(seats)), patience));
        for connection in listener.incoming() {
            let Ok(connection) = connection.inspect_err(|_| std::thread::sleep(Duration::from_millis(100))) else {
                continue;
            };
            let (user, server) = (server.admit(&connection), server.clone());
            let (seats, patience) = rooms[usize::from(user.is_err())].clone();
            if let Ok(seat) = seats.try_acquire_owned() {
                _ = std::thread::Builder::new()
                    .name("gale-thrift".into())
                    .spawn(move || (server.serve(&connection, user, patience), seat).0);
            }
        }
    };
    Ok(std::thread::Builder::new().name("gale-thrift".into()).spawn(accept).map(drop)?)
}

impl Server {
    /// The name of the user, or why they are refused.
    fn admit(&self, connection: &TcpStream) -> Result<String, String> {
        let id = peer::user_of(connection).ok_or("the user of this connection is not known")?;
        let name = uzers::get_user_by_uid(id).map_or(id.to_string(), |user| user.name().to_string_lossy().into_owned());
        let is_allowed = id == rustix::process::geteuid().as_raw()
            || self.users.iter().any(|user| *user == name || *user == id.to_string());
        if is_allowed {
            Ok(name)
        } else {
            Err(format!("{name} may not use this cluster; its admin can add that user to nimbus.users"))
        }
    }

    fn serve(&self, connection: &TcpStream, user: Result<String, String>, patience: Duration) -> thrift::Result<()> {
        let (mut reader, patience) = (BufReader::new(connection), Some(patience));
        connection.set_read_timeout(patience).and(connection.set_write_timeout(patience))?;
        let mut output = TBinaryOutputProtocol::new(TFramedWriteTransport::new(connection), true);
        loop {
            let (mut length, mut frame) = ([0; 4], Vec::new());
            let bytes = reader.read_exact(&mut length).map(|()| u32::from_be_bytes(length) as usize)?;
            if bytes > FRAME_BYTES_MAX || (&mut reader).take(bytes as u64).read_to_end(&mut frame)? < bytes {
                return Ok(());
            }
            let limits =
                TConfiguration::builder().max_string_size(Some(bytes)).max_container_size(Some(bytes)).build()?;
            let mut input = TBinaryInputProtocol::with_config(&frame[..], false, limits);
            let TMessageIdentifier { name, sequence_number, .. } = input.read_message_begin()?;
            let outcome = match (calls::declared(&name), &user) {
                (None, _) => Err(Exception(Throws::Other, format!("Gale does not serve the call {name}"))),
                (_, Err(refusal)) => Err(Exception(Throws::Authorization, refusal.clone())),
                (_, Ok(user)) => calls::call(self, &name, &Value::read(&mut input, TType::Struct, 0)?, user),
            };
            reply(&mut output, &name, sequence_number, outcome)?;
            if user.is_err() {
                return Ok(());
            }
        }
    }
}

fn reply(
    output: &mut dyn TOutputProtocol,
    call: &str,
    number: i32,
    outcome: Result<Value, Exception>,
) -> thrift::Result<()> {
    let (declared, begin) = (calls::declared(call), |kind| TMessageIdentifier::new(call, kind, number));
    let result = outcome.map(|value| (0, value)).or_else(|Exception(kind, cause)| {
        match (1..).zip(declared.unwrap_or_default()).find(|(_, declared)| **declared == kind) {
            Some((field, _)) => Ok((field, fields([(1, text(&cause))]))),
            None => Err(ApplicationError::new(
                declared.map_or(ApplicationErrorKind::UnknownMethod, |_| ApplicationErrorKind::InternalError),
                cause,
            )),
        }
    });
    match result {
        Ok(field) => {
            output.write_message_begin(&begin(TMessageType::Reply)).and_then(|()| fields([field]).write(output))?
        }
        Err(error) => output
            .write_message_begin(&begin(TMessageType::Exception))
            .and_then(|()| thrift::Error::write_application_error_to_out_protocol(&error, output))?,
    }
    output.write_message_end().and_then(|()| output.flush())
}
