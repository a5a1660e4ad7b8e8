//! Meters of known wattage: trees like `/sys`, and servers on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Instant;

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::Value;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned, crypto};

use crate::harness::Folder;

const RANGE_JOULES: f64 = 150.0;

#[track_caller]
pub fn is_near(figure: &Value, expected: f64, tolerance: f64) {
    assert!(
        figure.as_f64().is_some_and(|figure| (figure / expected - 1.0).abs() <= tolerance),
        "{figure}, not {expected}"
    );
}

/// A folder with these files under `sys`.
pub fn sysfs(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    files.iter().for_each(|(path, text)| folder.write(&format!("sys/{path}"), format!("{text}\n")));
    folder
}

fn respond(mut socket: impl Read + Write, path: &str, answer: impl FnOnce() -> Option<Value>) -> Option<()> {
    let head =
        Vec::from_iter(BufReader::new(&mut socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let (status, answer) = (
        if head.first() == Some(&format!("GET {path} HTTP/1.1")) { "200 OK" } else { "404 Not Found" },
        answer()?.to_string(),
    );
    _ = write!(socket, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{answer}", answer.len());
    Some(())
}

/// Serves each `answer` at `path`, and closes when there is none. Returns its URL.
pub fn serve_with(path: &'static str, mut answer: impl FnMut() -> Option<Value> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().flatten().try_for_each(|socket| respond(socket, path, &mut answer)));
    url
}

pub fn serve(path: &'static str, answer: Value, times: usize) -> String {
    let mut answers = std::iter::repeat_n(answer, times);
    serve_with(path, move || answers.next())
}

/// With TLS. Returns its URL, and the certificate that it has signed itself.
pub fn serve_privately(answer: Value) -> (String, String) {
    let (own, listener) = (
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap(),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let (url, key) =
        (format!("https://{}", listener.local_addr().unwrap()), own.signing_key.serialize_der().try_into().unwrap());
    #[allow(deprecated, reason = "it is the provider that Gale has")]
    let config = ServerConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap();
    let config = Arc::new(config.with_no_client_auth().with_single_cert(vec![own.cert.der().clone()], key).unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            respond(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket), "/", || {
                Some(answer.clone())
            });
        }
    });
    (url, own.cert.pem())
}

/// Gives `folder` RAPL zones of these watts. Each counter is a pipe, so that like the kernel's it is computed as it is read.
pub fn add_zones(folder: &Folder, zones: &[(&str, &str, f64)]) {
    for &(zone, name, watts) in zones {
        let file = |name: &str| format!("sys/class/powercap/{zone}/{name}");
        folder.write(&file("name"), format!("{name}\n"));
        folder.write(&file("max_energy_range_uj"), format!("{}\n", 1e6 * RANGE_JOULES));
        let (start, [counter, next]) = (Instant::now(), ["energy_uj", "next"].map(|name| folder.path(file(name))));
        let renew = {
            let counter = counter.clone();
            move || mkfifoat(CWD, &next, Mode::RWXU).map_err(Into::into).and_then(|()| std::fs::rename(&next, &counter))
        };
        renew().unwrap();
        std::thread::spawn(move || {
            while let Ok(mut reader) = std::fs::File::options().write(true).open(&counter) {
                _ = renew().and_then(|()| {
                    writeln!(reader, "{}", (1e6 * (watts * start.elapsed().as_secs_f64() % RANGE_JOULES)) as u64)
                });
            }
        });
    }
}
