//! `/healthz`, `/readyz` and `/metrics`. None of them calls an API server or looks at leadership.

use std::cell::{Cell, RefCell};
use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;

use hyper::StatusCode;
use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use tokio::net::TcpListener;

use super::http::{self, Response, plain};
use crate::runtime::client::Server;
use crate::runtime::process::Process;

/// The process is ready once every part that asked for a [`Hold`] has let go of it, for as long as
/// no server has a certificate that cannot be trusted.
#[derive(Default)]
pub struct Readiness {
    holds: Rc<()>,
    servers: RefCell<Vec<Arc<Server>>>,
    assembled: Cell<bool>,
    waived: Cell<bool>,
}

pub struct Hold {
    _count: Rc<()>,
}

impl Readiness {
    pub fn hold(&self) -> Hold {
        Hold { _count: self.holds.clone() }
    }

    pub fn needs_trust_in(&self, server: &Arc<Server>) {
        self.servers.borrow_mut().push(server.clone());
    }

    /// No more holds will be taken.
    pub fn assembled(&self) {
        self.assembled.set(true);
    }

    /// Be ready whatever holds there are.
    pub fn waive(&self) {
        self.waived.set(true);
    }

    fn is_ready(&self) -> bool {
        let has_started = self.assembled.get() && Rc::strong_count(&self.holds) == 1;
        self.waived.get() || (has_started && !self.servers.borrow().iter().any(|server| server.is_distrusted()))
    }
}

pub async fn serve_health(listener: TcpListener, process: Arc<Process>, readiness: Rc<Readiness>) {
    serve(listener, |path| match path {
        "/healthz" => Some(plain(StatusCode::OK, "ok\n")),
        "/readyz" if readiness.is_ready() && !process.stop.is_cancelled() => Some(plain(StatusCode::OK, "ok\n")),
        "/readyz" => Some(plain(
            StatusCode::SERVICE_UNAVAILABLE,
            "starting, stopping, or a server refuses us or cannot be trusted: see the log\n",
        )),
        _ => None,
    })
    .await;
}

pub async fn serve_metrics(listener: TcpListener, process: Arc<Process>) {
    let metrics = || http::respond(StatusCode::OK, CONTENT_TYPE, process.metrics.encode());
    serve(listener, |path| (path == "/metrics").then(metrics)).await;
}

async fn serve(listener: TcpListener, route: impl Fn(&str) -> Option<Response>) {
    http::accept(listener, pending::<()>(), async |stream| {
        let not_found = || plain(StatusCode::NOT_FOUND, "not found\n");
        http::exchange(stream, async |request| route(request.uri().path()).unwrap_or_else(not_found)).await;
    })
    .await;
}
