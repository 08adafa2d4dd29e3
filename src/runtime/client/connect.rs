//! Builds the HTTP client for one set of credentials.
//!
//! kube supplies authentication and headers. The connection is ours, for the sake of `tls` and `proxy`.

use std::time::Duration;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{HeaderName, HeaderValue, InvalidHeaderValue, USER_AGENT};
use hyper::{Request, Response, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::Config;
use kube::client::ConfigExt;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tower::util::{BoxCloneService, BoxCloneSyncService};
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::error::PLUGIN_FAILED;
use super::kubeconfig::Credentials;
use super::tls;

const UNSENDABLE_NAME: &str = "its as or as-groups cannot be sent as a header";
const SOCKS_PORT: u16 = 1080;
/// Each connection may keep this much after a large reply. It also limits a reply's headers.
const READ_BUFFER: usize = 64 << 10;
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub type Client = BoxCloneService<Request<Full<Bytes>>, Response<Incoming>, BoxError>;
/// Reaches a server, but does not yet speak TLS with it.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

/// Its connections belong to the thread that uses it.
pub fn client(credentials: &Credentials, identity: &str) -> Result<Client, String> {
    let mut config = credentials.config.clone();
    let agent = format!("gitops-operator/{} ({identity})", env!("CARGO_PKG_VERSION"));
    config.headers.extend(agent.parse().ok().map(|agent| (USER_AGENT, agent)));
    let authentication = config.auth_layer().map_err(|_| PLUGIN_FAILED)?;
    move_names_to_headers(&mut config).map_err(|_| UNSENDABLE_NAME)?;
    let headers = config.extra_headers_layer().map_err(|_| UNSENDABLE_NAME)?;

    let tls = tls::client_config(&config, credentials.identity.as_ref())?;
    let mut secure = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = ServerName::try_from(name).map_err(|_| "its tls-server-name is not a host name")?;
        secure = secure.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let connector = secure.enable_http1().wrap_connector(route(credentials.proxy.as_ref(), tls));
    let mut pool = hyper_util::client::legacy::Builder::new(TokioExecutor::new());
    let pool = pool.pool_timer(TokioTimer::new()).http1_max_buf_size(READ_BUFFER).build(connector);
    let stack = ServiceBuilder::new().layer(config.base_uri_layer()).option_layer(authentication).layer(headers);
    Ok(Client::new(stack.map_err(BoxError::from).service(pool)))
}

/// kube would refuse to impersonate a name that is not ASCII.
fn move_names_to_headers(config: &mut Config) -> Result<(), InvalidHeaderValue> {
    let user = config.auth_info.impersonate.take().map(|name| ("impersonate-user", name));
    let groups = config.auth_info.impersonate_groups.take().unwrap_or_default();
    for (header, name) in user.into_iter().chain(groups.into_iter().map(|name| ("impersonate-group", name))) {
        config.headers.push((HeaderName::from_static(header), HeaderValue::from_bytes(name.as_bytes())?));
    }
    Ok(())
}

fn route(proxy: Option<&Intercept>, tls: ClientConfig) -> Route {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEP_ALIVE));
    let Some(proxy) = proxy else {
        return Route::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    };
    if proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) {
        let mut socks = SocksV5::new(with_socks_port(proxy.uri()), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        return Route::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpsConnector::from((tcp, tls)));
    if let Some(authorization) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(authorization.clone());
    }
    Route::new(tunnel.map_err(BoxError::from))
}

fn with_socks_port(proxy: &Uri) -> Uri {
    let address = format!("socks5://{}:{}", proxy.host().unwrap_or_default(), proxy.port_u16().unwrap_or(SOCKS_PORT));
    address.parse().unwrap_or_else(|_| proxy.clone())
}
