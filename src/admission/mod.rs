//! The admission webhook's server and certificates. The rules are the controllers' own.

mod body;
mod issuer;
mod mounted;
mod renewal;
mod review;
mod serving;
mod trust;

use std::path::PathBuf;

use hyper::body::Incoming;
use hyper::{Method, Request, StatusCode};
use tokio::net::TcpListener;

pub use issuer::Issuer;
pub use review::Validator;
pub use serving::expiry_gauge;

use crate::runtime::client::Api;
use crate::runtime::process::Process;
use crate::runtime::serve::http::{self, Response, plain};
use crate::runtime::serve::probes::Hold;
use body::{Budget, Received};
use serving::Serving;

pub enum Certificate {
    Issued(Issuer),
    /// The folder has `tls.crt`, `tls.key` and perhaps `ca.crt`.
    Mounted {
        api: Api,
        configuration: String,
        folder: PathBuf,
    },
}

/// Answers until the process stops, leader or not. Lets go of `hold` once the API server could call us.
pub async fn serve(
    listener: TcpListener,
    process: &Process,
    hold: Hold,
    certificate: Certificate,
    validators: Vec<Validator>,
) {
    let serving = Serving::new(&process.metrics);
    let keep_current = async {
        match certificate {
            Certificate::Issued(issuer) => issuer.run(&serving, hold).await,
            Certificate::Mounted { api, configuration, folder } => {
                mounted::follow(&api, &configuration, &folder, &serving, hold).await
            }
        }
    };
    let budget = Budget::new();
    let answer = http::accept(listener, process.stop.cancelled(), async |stream| {
        let Some(acceptor) = serving.acceptor() else { return };
        match acceptor.accept(stream).await {
            Ok(stream) => http::exchange(stream, async |request| handle(request, &budget, &validators).await).await,
            Err(error) => tracing::debug!(error = error.to_string(), "a TLS handshake failed"),
        }
    });
    tokio::select! {
        () = answer => {}
        () = keep_current => {}
    }
}

async fn handle(request: Request<Incoming>, budget: &Budget, validators: &[Validator]) -> Response {
    if request.method() != Method::POST || request.uri().path() != "/validate" {
        return plain(StatusCode::NOT_FOUND, "POST to /validate\n");
    }
    let Received { bytes, share: _share } = match budget.receive(request.into_body()).await {
        Ok(received) => received,
        Err(refusal) => return refusal,
    };
    match review::answer(bytes, validators).await.and_then(|review| serde_json::to_vec(&review).ok()) {
        Some(json) => http::respond(StatusCode::OK, "application/json", json),
        None => plain(StatusCode::BAD_REQUEST, "expected an AdmissionReview\n"),
    }
}
