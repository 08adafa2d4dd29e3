//! A small HTTP/1 server: one request to a connection, under one deadline.

use std::convert::Infallible;
use std::io;
use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use futures::{StreamExt, stream};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use socket2::{Domain, Socket, Type};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

const DEADLINE: Duration = Duration::from_secs(10);
const MOST_CONNECTIONS: usize = 256;
/// How many more may wait to be accepted.
const BACKLOG: i32 = 1024;
/// For each connection. It also bounds a request's headers.
const READ_BUFFER: usize = 32 << 10;

pub type Response = hyper::Response<Full<Bytes>>;

pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

pub fn plain(status: StatusCode, text: &'static str) -> Response {
    respond(status, "text/plain", text)
}

/// As in Go, `:PORT` means both address families where the machine has both.
pub fn listen(address: SocketAddr, setting: &str) -> Result<TcpListener, String> {
    let listener = match address.ip().is_unspecified() {
        true => bind((Ipv6Addr::UNSPECIFIED, address.port()).into()).or_else(|_| bind(address)),
        false => bind(address),
    };
    listener.map_err(|e| format!("cannot listen on {address}: {e}: change {setting}"))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if address.is_ipv6() {
        // Otherwise the node's net.ipv6.bindv6only would decide.
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    TcpListener::from_std(socket.into())
}

/// Accepts until `stop`, then lets open connections finish.
pub async fn accept(listener: TcpListener, stop: impl Future, connection: impl AsyncFn(TcpStream)) {
    let connections = stream::unfold(listener, async |listener| {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => return Some((stream, listener)),
                // Out of file descriptors, most likely.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    });
    let serve = async |stream: TcpStream| {
        let _ = stream.set_nodelay(true);
        let _ = tokio::time::timeout(DEADLINE, connection(stream)).await;
    };
    connections.take_until(stop).for_each_concurrent(MOST_CONNECTIONS, serve).await;
}

/// Without keep-alive, the API server holds no connection to a pod that is about to stop.
pub async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    handle: impl AsyncFn(Request<Incoming>) -> Response,
) {
    let service = hyper::service::service_fn(|request| async { Ok::<_, Infallible>(handle(request).await) });
    let mut builder = http1::Builder::new();
    let connection =
        builder.keep_alive(false).max_buf_size(READ_BUFFER).serve_connection(TokioIo::new(stream), service);
    if let Err(error) = connection.await {
        tracing::debug!(error = error.to_string(), "a connection failed");
    }
}
