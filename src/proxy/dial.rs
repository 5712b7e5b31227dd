//! Opens connections to the outside: directly or through the corporate proxy, with verified TLS where asked.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Uri, header};
use http_body_util::Empty;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tower_service::Service;

use super::{Error, describe};
use crate::config::{Config, is_loopback};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Finds a peer that has vanished during a long silence, and keeps address translation on the way from forgetting us.
const KEEPALIVE: Duration = Duration::from_secs(15);

pub trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

pub struct Connection {
    pub socket: Box<dyn Socket>,
    pub http2: bool,
    /// Set where plain HTTP goes to a proxy, which takes whole URLs.
    pub forward_proxy: Option<Intercept>,
}

pub struct Dialer {
    own_address: SocketAddr,
    proxies: Result<Matcher, String>,
    connector: HttpConnector,
    extra_roots: Vec<CertificateDer<'static>>,
    /// Reading the system's roots takes milliseconds and can fail, so it waits for the first call that needs them.
    tls: OnceCell<rustls::ClientConfig>,
}

impl Dialer {
    pub fn new(config: &Config, own_address: SocketAddr) -> Result<Self, Error> {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_keepalive(Some(KEEPALIVE));
        let extra_roots = config.upstream_ca.as_deref().map(read_roots).transpose()?.unwrap_or_default();
        Ok(Self { own_address, proxies: corporate_proxies(config), connector, extra_roots, tls: OnceCell::new() })
    }

    /// A connection for HTTP to `origin`, such as `https://api.openai.com`.
    pub async fn open(&self, origin: &str, offer_http2: bool) -> Result<Connection, String> {
        let uri: Uri = origin.parse().map_err(|error| describe(&error))?;
        within_time(async {
            let proxy = self.proxy_for(&uri)?;
            if uri.scheme_str() == Some("https") {
                let (socket, http2) = self.secure(self.reach(&uri, proxy).await?, &uri, offer_http2).await?;
                return Ok(Connection { socket, http2, forward_proxy: None });
            }
            let (socket, forward_proxy) = match proxy {
                Some(proxy) if !is_socks(&proxy) => (self.to_proxy(&proxy).await?, Some(proxy)),
                proxy => (self.reach(&uri, proxy).await?, None),
            };
            Ok(Connection { socket, http2: false, forward_proxy })
        })
        .await
    }

    /// A connection to `host:port` whose bytes are the client's own.
    pub async fn tunnel(&self, authority: &str) -> Result<Box<dyn Socket>, String> {
        let uri: Uri = format!("https://{authority}").parse().map_err(|error| describe(&error))?;
        within_time(self.reach(&uri, self.proxy_for(&uri)?)).await
    }

    fn proxy_for(&self, uri: &Uri) -> Result<Option<Intercept>, String> {
        if uri.host().is_some_and(is_loopback) {
            return Ok(None);
        }
        Ok(self.proxies.as_ref().map_err(String::clone)?.intercept(uri))
    }

    async fn reach(&self, uri: &Uri, proxy: Option<Intercept>) -> Result<Box<dyn Socket>, String> {
        let Some(proxy) = proxy else { return self.direct(uri).await };
        let usual_port = if uri.scheme_str() == Some("https") { 443 } else { 80 };
        let authority = format!("{}:{}", uri.host().unwrap_or_default(), uri.port_u16().unwrap_or(usual_port));
        let through = if is_socks(&proxy) {
            self.through_socks(&proxy, &authority).await
        } else {
            through_connect(self.to_proxy(&proxy).await?, &proxy, &authority).await
        };
        through.map_err(|error| format!("the proxy {} failed: {}", proxy.uri(), describe(&*error)))
    }

    async fn direct(&self, uri: &Uri) -> Result<Box<dyn Socket>, String> {
        let socket = self.connector.clone().call(uri.clone()).await.map_err(|error| describe(&error))?.into_inner();
        let own = self.own_address;
        if let (Ok(peer), Ok(local)) = (socket.peer_addr(), socket.local_addr())
            && peer.port() == own.port()
            && (peer.ip() == own.ip() || (own.ip().is_unspecified() && peer.ip() == local.ip()))
        {
            return Err("that address is this proxy itself".into());
        }
        Ok(Box::new(socket))
    }

    async fn to_proxy(&self, proxy: &Intercept) -> Result<Box<dyn Socket>, String> {
        let uri = proxy.uri();
        let reached = match self.direct(uri).await {
            Ok(socket) if uri.scheme_str() == Some("https") => self.secure(socket, uri, false).await.map(|tls| tls.0),
            reached => reached,
        };
        reached.map_err(|cause| format!("cannot reach the proxy {uri}: {cause}"))
    }

    async fn through_socks(&self, proxy: &Intercept, authority: &str) -> Result<Box<dyn Socket>, Failure> {
        let mut socks = SocksV5::new(proxy.uri().clone(), self.connector.clone());
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        Ok(Box::new(socks.call(format!("https://{authority}").parse()?).await?.into_inner()))
    }

    async fn secure(
        &self,
        socket: Box<dyn Socket>,
        uri: &Uri,
        offer_http2: bool,
    ) -> Result<(Box<dyn Socket>, bool), String> {
        let roots = self.extra_roots.clone();
        let loading = || async { tokio::task::spawn_blocking(|| client_config(roots)).await? };
        let loaded = self.tls.get_or_try_init(loading).await;
        let mut config = loaded.map_err(|error| format!("cannot load the trusted certificates: {error}"))?.clone();
        config.alpn_protocols = offer_http2.then(|| b"h2".to_vec()).into_iter().chain([b"http/1.1".to_vec()]).collect();
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let name = ServerName::try_from(host).map_err(|error| describe(&error))?;
        let secured = TlsConnector::from(Arc::new(config)).connect(name, socket).await.map_err(|error| {
            let untrusted =
                matches!(error.get_ref().and_then(|e| e.downcast_ref()), Some(rustls::Error::InvalidCertificate(_)));
            format!("TLS failed: {error}{}", if untrusted { "; if its CA is your own, pass --upstream-ca" } else { "" })
        })?;
        let http2 = secured.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(secured), http2))
    }
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

async fn within_time<T>(connecting: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let late = |_| format!("no connection within {} s", CONNECT_TIMEOUT.as_secs());
    tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.map_err(late)?
}

async fn through_connect(
    socket: Box<dyn Socket>,
    proxy: &Intercept,
    authority: &str,
) -> Result<Box<dyn Socket>, Failure> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
    tokio::spawn(connection.with_upgrades());
    let mut request = Request::connect(authority).header(header::HOST, authority).body(Empty::<Bytes>::new())?;
    request.headers_mut().extend(proxy.basic_auth().map(|auth| (header::PROXY_AUTHORIZATION, auth.clone())));
    let response = sender.send_request(request).await?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()).into());
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)))
}

fn is_socks(proxy: &Intercept) -> bool {
    proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks"))
}

fn corporate_proxies(config: &Config) -> Result<Matcher, String> {
    let value = |name: &str| {
        let value = config.variables.any(&[&name.to_lowercase(), name]);
        value.filter(|value| !config.is_outer_proxy(value)).unwrap_or_default().to_owned()
    };
    let builder = Matcher::builder().all(value("ALL_PROXY")).http(value("HTTP_PROXY")).https(value("HTTPS_PROXY"));
    builder.no(value("NO_PROXY")).build_strict().map_err(|error| format!("a proxy variable cannot be used: {error}"))
}

fn client_config(extra_roots: Vec<CertificateDer<'static>>) -> Result<rustls::ClientConfig, Failure> {
    let provider = super::cryptography();
    let verifier = rustls_platform_verifier::Verifier::new_with_extra_roots(extra_roots, provider.clone())?;
    let builder = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    // rustls calls any verifier but its own dangerous. This one is the operating system's.
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

fn read_roots(path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let roots = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let cause = match roots {
        Ok(roots) if !roots.is_empty() => return Ok(roots),
        Ok(_) => "it holds no PEM certificate".into(),
        Err(error) => error.to_string(),
    };
    Err(Error::UpstreamCa { path: path.to_owned(), cause })
}
