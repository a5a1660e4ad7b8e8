//! What a cluster refuses.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;

use super::rig::Rig;
use crate::harness::Folder;

#[test]
fn any_address_but_loopback_needs_tls() {
    let folder = Folder::new();
    folder.text(&["certificates", "tls"]);
    for daemon in ["nimbus", "supervisor"] {
        folder.refuses(
            &[daemon, "-c", "gale.bind.address=0.0.0.0", "-c", "gale.token.file=tls/token"],
            1,
            &["mutual TLS", "gale certificates"],
        );
    }
    folder.refuses(&["certificates", "tls"], 1, &["already"]);
    let modes = Vec::from_iter(
        ["tls", "tls/token", "tls/member.key"]
            .map(|name| folder.path(name).metadata().unwrap().permissions().mode() & 0o777),
    );
    assert_eq!(modes, [0o700, 0o600, 0o600]);
    std::fs::set_permissions(folder.path("tls/token"), PermissionsExt::from_mode(0o640)).unwrap();
    folder.refuses(&["list", "-c", "gale.token.file=tls/token"], 1, &["other users", "chmod 600"]);
}

#[test]
fn without_the_token_nothing_answers() {
    let Some(rig) = Rig::new(Folder::new(), 1, 1) else { return };
    rig.text(&["submit", "throughput-vs-latency"]);
    rig.folder.text(&["certificates", "other"]);
    let stranger = ["-c", "gale.token.file=other/token", "-c", "storm.local.dir=stranger", "-c", "gale.nimbus.port=0"];
    rig.start(&[&["list"], &stranger[..]].concat()).fails(&["another token"]);
    for daemon in ["nimbus", "supervisor"] {
        rig.start(&[&[daemon], &stranger[..]].concat()).fails(&["/gale belongs to a cluster with another token"]);
    }
    let worker = rig.topology()["workers"][0]["port"].as_u64().unwrap() as u16;
    for port in [rig.addresses[1].port(), worker] {
        let (mut socket, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), Vec::new());
        socket.write_all(format!("{:40}", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").as_bytes()).unwrap();
        _ = socket.read_to_end(&mut answer);
        assert!(answer.len() <= 40, "only a challenge comes");
    }
    let token = String::from_utf8(rig.folder.read("tls/token")).unwrap();
    assert!(rig.nodes.iter().chain(&rig.nimbuses).all(|daemon| !daemon.log().contains(token.trim())));
    assert_eq!(rig.topology()["status"], "ACTIVE");
}

#[test]
fn with_tls_the_token_alone_is_not_enough() {
    let Some(rig) = Rig::new(Folder::new(), 1, 0) else { return };
    rig.folder.text(&["certificates", "other"]);
    drop(rig.nimbuses);
    let rig = Rig { nimbuses: Vec::new(), ..rig };
    let port = format!("gale.nimbus.port={}", rig.addresses[1].port());
    let mut nimbus = rig.start(&["nimbus", "-c", &port, "-c", "storm.local.dir=nimbus0", "-c", "gale.tls.dir=tls"]);
    nimbus.until(|| rig.try_json(&["list", "-c", "gale.tls.dir=tls"]).is_some());
    rig.start(&["list", "-c", "gale.tls.dir=other"]).fails(&["certificate", "gale.tls.dir"]);
    rig.start(&["list"]).fails(&["gale.tls.dir"]);
    // It trusts the cluster, but the cluster does not trust it.
    std::fs::copy(rig.folder.path("tls/authority.pem"), rig.folder.path("other/authority.pem")).unwrap();
    rig.start(&["list", "-c", "gale.tls.dir=other"]).fails(&["alert", "gale.tls.dir"]);
}

#[test]
fn a_second_supervisor_of_one_name_replaces_the_first() {
    let Some(mut rig) = Rig::new(Folder::new(), 1, 1) else { return };
    rig.add_node(&[], &["gale.node.name=node0"]);
    rig.nodes[0].fails(&["\"node0\"", "gale.node.name"]);
    rig.await_nodes(1);
}
