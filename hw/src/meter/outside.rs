//! Meters outside the machine, which are asked over HTTP or through a program.

use std::io::{Read, Seek};
use std::net::IpAddr;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use serde_json::Value;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::{Endpoint, Meter, watts};
use crate::Child;

const PATIENCE: Duration = Duration::from_secs(3);
const ANSWER_BYTES_MAX: u64 = 1 << 20;

/// An endpoint, with the usual `path` for a URL that has none, and the usual `pointers`.
pub(super) struct Served<'a> {
    pub endpoint: &'a Endpoint,
    pub path: &'a str,
    pub pointers: &'a [&'a str],
}

impl Served<'_> {
    /// It may have a password, so no message has it.
    fn url(&self) -> anyhow::Result<Uri> {
        let (url, uri) = (&self.endpoint.url, self.endpoint.url.parse::<Uri>().context("its url")?);
        ensure!(uri.host().is_some() && uri.scheme().is_some(), "its url must start with http:// or https://");
        Ok(if uri.path() == "/" && uri.query().is_none() {
            format!("{}{}", url.trim_end_matches('/'), self.path).parse()?
        } else {
            uri
        })
    }

    /// What tells it from other meters, and whether each machine means another by that.
    pub fn place(&self) -> (String, bool) {
        let uri = self.url().unwrap_or_default();
        let (host, port) =
            (uri.host().unwrap_or_default().to_lowercase(), uri.port_u16().filter(|port| ![80, 443].contains(port)));
        let query = uri
            .query()
            .into_iter()
            .flat_map(|query| query.split('&'))
            .filter(|pair| !["user=", "password=", "token=", "key="].iter().any(|secret| pair.contains(secret)));
        let pointer = self.endpoint.pointer.as_deref().filter(|pointer| !self.pointers.contains(pointer));
        // A server's own management controller is often at a link-local address, which is the same in all of them.
        let is_local = host.trim_matches(['[', ']']).parse().map_or(host == "localhost", |address| match address {
            IpAddr::V4(address) => address.is_loopback() || address.is_link_local(),
            IpAddr::V6(address) => address.is_loopback() || address.is_unicast_link_local(),
        });
        (
            format!("{host} {port:?} {} {:?} {pointer:?}", uri.path().trim_end_matches('/'), Vec::from_iter(query)),
            is_local,
        )
    }

    pub fn open(self) -> anyhow::Result<Box<dyn Meter>> {
        let (url, Self { endpoint, pointers, .. }) = (self.url()?, self);
        let (host, pointers) = (
            url.host().unwrap_or_default().to_owned(),
            endpoint
                .pointer
                .clone()
                .map_or_else(|| pointers.iter().map(|&it| it.to_owned()).collect(), |own| vec![own]),
        );
        ensure!(!pointers.is_empty(), "it needs a pointer to the watts in its JSON, such as /power");
        let roots = match &endpoint.authority {
            Some(file) => {
                [Certificate::from_pem(&std::fs::read(file).with_context(|| file.display().to_string())?)?].into()
            }
            None => RootCerts::WebPki,
        };
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(PATIENCE));
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but the other provider takes minutes to build"
        )]
        let cryptography = rustls::crypto::ring::default_provider().into();
        let tls = TlsConfig::builder().root_certs(roots).unversioned_rustls_crypto_provider(cryptography);
        let agent = config.tls_config(tls.build()).build().new_agent();
        let ask = move || {
            let answer = agent.get(&url).call()?.body_mut().with_config().limit(ANSWER_BYTES_MAX).read_to_vec()?;
            let json: Value = serde_json::from_slice(&answer).context("its answer is no JSON")?;
            let number = pointers.iter().find_map(|pointer| json.pointer(pointer)?.as_f64());
            watts(number.ok_or_else(|| {
                anyhow!("its answer has no number at {}; give the right pointer", pointers.join(" or "))
            })?)
        };
        Ok(Box::new(move || ask().with_context(|| host.clone())))
    }
}

/// The first word that it prints with a digit in it is the power, in watts unless mW or kW follows.
pub(super) fn command(words: &[String]) -> anyhow::Result<Box<dyn Meter>> {
    let (program, arguments) =
        words.split_first().map(|(first, rest)| (first.clone(), rest.to_vec())).context("its command is empty")?;
    Ok(Box::new(move || {
        let (mut output, mut text) = (tempfile::tempfile()?, String::new());
        let child =
            Child::spawn(Command::new(&program).args(&arguments).stdin(Stdio::null()).stdout(output.try_clone()?));
        let status = child.context(program.clone())?.wait(PATIENCE).with_context(|| {
            format!("{program} has not ended in {} s; have it print one reading and end", PATIENCE.as_secs())
        })?;
        ensure!(status.success(), "{program} ended with {status}");
        output.rewind().and_then(|()| output.take(ANSWER_BYTES_MAX).read_to_string(&mut text))?;
        let mut words = text.split_whitespace().skip_while(|word| !word.contains(|c: char| c.is_ascii_digit()));
        let (word, next) = (words.next().unwrap_or_default(), words.next().unwrap_or_default().to_lowercase());
        let units: [(&[&str], _); 3] =
            [(&["mw", "milliw"], 1e-3), (&["uw", "µw", "microw"], 1e-6), (&["kw", "kilow"], 1e3)];
        let scale =
            units.iter().find(|(names, _)| names.iter().any(|name| next.starts_with(name))).map_or(1.0, |unit| unit.1);
        let number = word.trim_end_matches('W').parse::<f64>();
        watts(
            scale
                * number.map_err(|_| {
                    anyhow!("{program} printed {word:.40} where a number of watts such as 12.5 should be")
                })?,
        )
    }))
}
