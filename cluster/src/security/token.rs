//! The secret that the processes of one cluster share. It never crosses a connection.

use std::io;
use std::path::Path;

use anyhow::{Context, ensure};
use ring::hmac;
use ring::rand::SystemRandom;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Io, read_private, write_private};

/// With the version of what follows it.
const GREETING: &[u8; 8] = b"gale 1\r\n";
const TOKEN_BYTES_MIN: usize = 16;

#[derive(Clone)]
pub(crate) struct Token(String);

fn random() -> io::Result<[u8; 32]> {
    ring::rand::generate(&SystemRandom::new())
        .map(|bytes| bytes.expose())
        .map_err(|_| io::Error::other("the system gives no random numbers"))
}

/// One that nobody can guess.
pub fn new_token() -> io::Result<String> {
    random().map(hex::encode)
}

impl Token {
    pub fn create_if_missing(path: &Path) -> anyhow::Result<()> {
        match path.exists() {
            true => Ok(()),
            false => new_token().and_then(|token| write_private(path, &(token + "\n"))),
        }
        .or_else(|error| if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
        .with_context(|| path.display().to_string())
    }

    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let token = String::from_utf8_lossy(&read_private(path)?).trim().to_owned();
        ensure!(
            token.len() >= TOKEN_BYTES_MIN,
            "{}: a token has at least {TOKEN_BYTES_MIN} characters; remove it, and nimbus makes one",
            path.display()
        );
        Ok(Self(token))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    fn key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, self.0.as_bytes())
    }

    /// A password for one `purpose`, which may be sent as it is without giving the token away.
    pub fn derive(&self, purpose: &str) -> String {
        hex::encode(hmac::sign(&self.key(), purpose.as_bytes()))
    }

    /// Each end challenges the other, and answers with a signature of both challenges, its role and the `place`.
    pub async fn prove(&self, mut io: Box<dyn Io>, is_server: bool, place: String) -> io::Result<Box<dyn Io>> {
        let refusal = |cause| io::Error::new(io::ErrorKind::PermissionDenied, cause);
        let ours = [&GREETING[..], &random()?].concat();
        let (mut theirs, mut signature) = (vec![0; ours.len()], [0; 32]);
        io.write_all(&ours).await?;
        io.flush().await?;
        // An answer from TLS is shorter than a challenge.
        theirs[0] = io.read_u8().await?;
        if theirs[0] == GREETING[0] {
            io.read_exact(&mut theirs[1..]).await?;
        }
        if !theirs.starts_with(GREETING) {
            return Err(refusal("it is not this version of Gale, or only one end has gale.tls.dir"));
        }
        let claim =
            |is_server: bool, own: &[u8], other: &[u8]| [&[u8::from(is_server)], own, other, place.as_bytes()].concat();
        io.write_all(hmac::sign(&self.key(), &claim(is_server, &ours, &theirs)).as_ref()).await?;
        io.flush().await?;
        io.read_exact(&mut signature).await?;
        let checked = hmac::verify(&self.key(), &claim(!is_server, &theirs, &ours), &signature);
        checked.map(|()| io).map_err(|_| refusal("it has another token; set gale.token.file to that cluster's"))
    }
}
