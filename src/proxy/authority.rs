//! A certificate authority that lasts for one process. Its key never leaves memory.

use std::io;
use std::sync::Arc;

use dashmap::DashMap;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use super::new_token;

/// Either way from now, since tests fake their clocks. In all it is under the 825 days that Apple's systems allow.
const VALIDITY: SignedDuration = SignedDuration::from_hours(400 * 24);
const MOST_HOSTS: usize = 1024;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    hosts: DashMap<String, Arc<ServerConfig>>,
}

impl Authority {
    pub(super) fn new() -> Result<Self, rcgen::Error> {
        let mut params = parameters(Vec::new(), &format!("dubtape {}", &new_token()[..8]))?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self { issuer: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, hosts: DashMap::new() })
    }

    /// The certificate, without its key.
    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    /// Answers a client's TLS handshake as `authority`, a host with or without a port.
    pub(super) async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        socket: S,
        authority: &str,
    ) -> io::Result<TlsStream<S>> {
        let host = crate::config::without_port(authority).trim_matches(['[', ']']);
        if self.hosts.len() >= MOST_HOSTS {
            self.hosts.clear();
        }
        let config = self.hosts.entry(host.to_owned()).or_try_insert_with(|| self.issue(host));
        let config = config.map(|config| config.clone()).map_err(io::Error::other)?;
        TlsAcceptor::from(config).accept(socket).await
    }

    fn issue(&self, host: &str) -> Result<Arc<ServerConfig>, Box<dyn std::error::Error + Send + Sync>> {
        let mut names = vec![host.to_owned()];
        names.extend(crate::config::is_loopback(host).then(|| "localhost".into()));
        let mut params = parameters(names, "dubtape")?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 rejects a certificate without it.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        let mut config = ServerConfig::builder_with_provider(super::cryptography())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config))
    }
}

fn parameters(hosts: Vec<String>, common_name: &str) -> Result<CertificateParams, rcgen::Error> {
    let day = |time: Timestamp| {
        let date = jiff::tz::Offset::UTC.to_datetime(time).date();
        rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
    };
    let mut params = CertificateParams::new(hosts)?;
    (params.not_before, params.not_after) = (day(Timestamp::now() - VALIDITY), day(Timestamp::now() + VALIDITY));
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    Ok(params)
}
