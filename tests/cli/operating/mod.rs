//! The dashboard and Storm's APIs, with real clients.

mod browser;
mod rest;
mod thrift;

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use gale_test_support::has_zookeeper;
use serde_json::Value;

use crate::harness::{Folder, GALE, Running};

/// Would run, or break a page or a label, if it were not kept as text.
const MARKUP: &str = r#"<img src=x onerror="document.title='run'">\"#;

/// A process that serves the APIs.
struct Served {
    running: Running,
    folder: Folder,
    link: String,
    address: SocketAddr,
    token: String,
}

impl Served {
    fn start(folder: Folder, arguments: &[&str]) -> Self {
        let mut running = folder.start(GALE, arguments);
        let link = |running: &Running| {
            let text = running.output() + &running.log();
            Some(text.split_once("The dashboard is at ")?.1.split_once('\n')?.0.to_owned())
        };
        gale_test_support::eventually(|| link(&running).is_some() || running.child.try_wait().unwrap().is_some());
        let link = link(&running).unwrap();
        let (address, token) = link.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { running, folder, address: address.parse().unwrap(), token: token.to_owned(), link }
    }

    fn local(folder: Folder, arguments: &[&str]) -> Self {
        Self::start(folder, &[arguments, &["--ui", "-c", "ui.port=0"]].concat())
    }

    fn cluster(folder: Folder, more: &[&str]) -> Option<Self> {
        has_zookeeper()?;
        Some(Self::start(folder, &[&["dev-cluster", "--supervisors", "2", "--dir", "dev"], more].concat()))
    }

    fn gale(&self, arguments: &[&str]) -> String {
        self.folder.text(&[arguments, &["--config", "dev/gale.yaml"]].concat())
    }

    /// The status and the body of the answer to any bytes.
    fn raw(&self, request: &str) -> (u16, String) {
        let (mut socket, mut answer) = (TcpStream::connect(self.address).unwrap(), Vec::new());
        // It may answer, and close, before it has read all of them.
        _ = socket.write_all(request.as_bytes());
        _ = socket.read_to_end(&mut answer);
        let answer = String::from_utf8(answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// `line` is a method and a path.
    fn with(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        self.raw(&format!(
            "{line} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        ))
    }

    fn headers(&self) -> String {
        format!("Host: {}\r\nAuthorization: Bearer {}\r\n", self.address, self.token)
    }

    #[track_caller]
    fn call(&self, line: &str, body: &str) -> Value {
        let (status, answer) = self.with(line, &self.headers(), body);
        assert_eq!(status, 200, "{line}: {answer}");
        serde_json::from_str(&answer).unwrap()
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.call(&format!("GET /api/v1/{path}"), "")
    }

    /// The entry of a bolt in Storm's page of a topology.
    fn bolt(&self, topology: &str, id: &str) -> Value {
        let page = self.get(&format!("topology/{topology}"));
        page["bolts"].as_array().unwrap().iter().find(|bolt| bolt["boltId"] == id).cloned().unwrap_or_default()
    }
}

/// Has 1,000 lines go through `count` and a bolt named [`MARKUP`], and then waits for more.
fn lines_topology() -> (Folder, std::fs::File) {
    let (folder, name) = (Folder::new(), Value::from(MARKUP));
    assert!(folder.command("mkfifo", &["pipe"]).status().unwrap().success());
    let topology = format!(
        "name: lines
spouts: [{{id: read, className: ReadLines, constructorArgs: [pipe]}}]
bolts:
  - {{id: count, className: CountWords, parallelism: 2}}
  - {{id: {name}, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}}
streams:
  - {{from: read, to: count, grouping: {{type: FIELDS, args: [line]}}}}
  - {{from: count, to: {name}, grouping: {{type: SHUFFLE}}}}"
    );
    folder.write("t.yaml", topology);
    let mut pipe = std::fs::File::options().read(true).write(true).open(folder.path("pipe")).unwrap();
    pipe.write_all(String::from_iter((0..1000).map(|line| format!("<b>{}</b>\n", line % 7))).as_bytes()).unwrap();
    (folder, pipe)
}
