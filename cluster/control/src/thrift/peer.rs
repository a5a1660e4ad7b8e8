//! Who is at the other end of a connection on loopback. The protocol cannot say, but the kernel can.

use std::net::{SocketAddr, TcpStream};

/// As `/proc/net/tcp` writes it, in the family that has so many `words` in an address.
fn in_table(address: SocketAddr, words: usize) -> Option<String> {
    let SocketAddr::V4(address) = address else { return None };
    let octets = address.ip().to_ipv6_mapped().octets();
    let digits = octets.as_chunks::<4>().0[4 - words..].iter().map(|&word| format!("{:08X}", u32::from_ne_bytes(word)));
    Some(format!("{}:{:04X}", String::from_iter(digits), address.port()))
}

/// The id of the user whose socket it is.
pub(super) fn user_of(connection: &TcpStream) -> Option<u32> {
    let ends = [connection.peer_addr().ok()?, connection.local_addr().ok()?];
    [("/proc/net/tcp", 1), ("/proc/net/tcp6", 4)].into_iter().find_map(|(table, words)| {
        let ([Some(theirs), Some(ours)], table) =
            (ends.map(|end| in_table(end, words)), std::fs::read_to_string(table).ok()?)
        else {
            return None;
        };
        table.lines().find_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
            // A socket that has been closed has no inode, and shows as root's.
            [_, local, remote, "01", _, _, _, user, _, inode, ..]
                if local == theirs && remote == ours && inode != "0" =>
            {
                user.parse().ok()
            }
            _ => None,
        })
    })
}
