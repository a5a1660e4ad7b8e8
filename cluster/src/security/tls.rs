//! Mutual TLS. All members of a cluster share one certificate, so that adding a node is copying a folder.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig, crypto};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{Io, Token, read_private, write_private};

const NAME: &str = "member.gale.invalid";
const AUTHORITY: &str = "authority.pem";
const CERTIFICATE: &str = "member.pem";
const KEY: &str = "member.key";

/// Fills `folder` with all that a member of a new cluster needs. The authority's key is not kept.
///
/// They are valid from 1970 on, since a board without a clock of its own starts there.
pub fn write_certificates(folder: &Path) -> anyhow::Result<()> {
    let taken = [AUTHORITY, CERTIFICATE, KEY].iter().any(|name| folder.join(name).exists());
    ensure!(!taken, "{}: it has certificates already; choose another folder", folder.display());
    let params = |name: &str| {
        let mut params = CertificateParams::new([name.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, name);
        params.not_before = rcgen::date_time_ymd(1970, 1, 1);
        anyhow::Ok(params)
    };
    let (mut authority, key) = (params("authority.gale.invalid")?, KeyPair::generate()?);
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let member = params(NAME)?.signed_by(&key, &authority)?;
    for (name, text) in [(AUTHORITY, authority.pem()), (CERTIFICATE, member.pem()), (KEY, key.serialize_pem())] {
        write_private(&folder.join(name), &text).with_context(|| folder.display().to_string())?;
    }
    Token::create_if_missing(&folder.join("token"))
}

pub(super) struct Tls {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl Tls {
    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        let load = || {
            let read = |name| CertificateDer::from_pem_file(folder.join(name)).context(name);
            let (mut roots, chain) = (RootCertStore::empty(), vec![read(CERTIFICATE)?]);
            roots.add(read(AUTHORITY)?)?;
            let (roots, key) =
                (Arc::new(roots), PrivateKeyDer::from_pem_slice(&read_private(&folder.join(KEY))?).context(KEY)?);
            #[allow(
                deprecated,
                reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build"
            )]
            let provider = Arc::new(crypto::ring::default_provider());
            let verifier = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
            let server = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
            let server = server.with_client_cert_verifier(verifier).with_single_cert(chain.clone(), key.clone_key())?;
            let client = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
            let client = client.with_root_certificates(roots).with_client_auth_cert(chain, key)?;
            anyhow::Ok(Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
        };
        load().with_context(|| format!("{} (it is to be a copy of what `gale certificates` made)", folder.display()))
    }

    pub async fn accept(&self, socket: TcpStream) -> io::Result<impl Io + use<>> {
        self.acceptor.accept(socket).await
    }

    pub async fn connect(&self, socket: TcpStream) -> io::Result<impl Io + use<>> {
        self.connector.connect(ServerName::try_from(NAME).expect("it is a name"), socket).await
    }
}
