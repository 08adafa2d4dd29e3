//! One thread's requests to one API server. Each has a deadline, and each write needs permission.

use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::AsyncBufRead;
use kube::core::params::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions, WatchParams,
};
use serde_json::Value;

use super::connect::Client;
use super::error::{Error, Retry};
use super::exchange::{self, Request};
use super::server::Server;
use crate::model::{Collection, FIELD_MANAGER};
use crate::runtime::process::Process;

const READ_DEADLINE: Duration = Duration::from_secs(15);
/// The server gives a write 34 s, webhooks included, and then says what held it up.
const WRITE_DEADLINE: Duration = Duration::from_secs(36);
/// How long a list may be silent. The server gives up on a page after a minute.
pub const LIST_PATIENCE: Duration = Duration::from_secs(65);

#[derive(Clone, Copy, PartialEq)]
enum Call {
    Read,
    Write,
}

impl Call {
    fn shows_outage(self, error: &Error) -> bool {
        match self {
            Self::Read => error.is_outage(),
            // Any status may be the work of a webhook, which concerns only this object.
            Self::Write => error.retry() == Retry::Soon,
        }
    }
}

#[derive(Clone)]
pub struct Api {
    pub server: Arc<Server>,
    /// With the epoch of its connections.
    client: Rc<RefCell<Option<(u64, Client)>>>,
    may_write: Rc<dyn Fn() -> bool>,
    deadline: Option<Duration>,
    dry_run: bool,
}

impl Api {
    pub fn new(server: Arc<Server>) -> Self {
        Self { server, client: Rc::default(), may_write: Rc::new(|| true), deadline: None, dry_run: false }
    }

    pub fn writing_only_while(&self, may_write: impl Fn() -> bool + 'static) -> Self {
        Self { may_write: Rc::new(may_write), ..self.clone() }
    }

    /// For all requests but lists.
    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { deadline: Some(deadline), ..self.clone() }
    }

    pub fn dry_run(&self) -> Self {
        Self { dry_run: true, ..self.clone() }
    }

    pub fn process(&self) -> &Process {
        &self.server.process
    }

    pub async fn get(&self, collection: &Collection, name: &str) -> Result<String, Error> {
        self.read(collection.get(name, &GetParams::default())?).await
    }

    /// Like [`Self::get`], with "not found" as an answer.
    pub async fn find(&self, collection: &Collection, name: &str) -> Result<Option<String>, Error> {
        match self.get(collection, name).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Sends a request that needs no right, to learn whether the two sides trust each other.
    pub async fn ping(&self) -> Result<(), Error> {
        self.read(exchange::ping()).await.map(drop)
    }

    /// A list of at most one object's metadata, which shows the server's present version.
    pub async fn peek(&self, collection: &Collection) -> Result<String, Error> {
        self.read(collection.list_metadata(&ListParams::default().limit(1))?).await
    }

    pub async fn list(
        &self,
        collection: &Collection,
        params: &ListParams,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, Error> {
        self.stream(collection.list(params)?, LIST_PATIENCE).await
    }

    pub async fn watch(
        &self,
        collection: &Collection,
        params: &WatchParams,
        version: &str,
    ) -> Result<impl AsyncBufRead + Unpin + use<>, Error> {
        let deadline = if params.send_initial_events { LIST_PATIENCE } else { self.deadline.unwrap_or(READ_DEADLINE) };
        self.stream(collection.watch(params, version)?, deadline).await
    }

    pub async fn create(&self, collection: &Collection, object: Vec<u8>) -> Result<String, Error> {
        self.write(collection.create(&self.post_params(), object)?).await
    }

    pub async fn replace(&self, collection: &Collection, name: &str, object: Vec<u8>) -> Result<String, Error> {
        self.write(collection.replace(name, &self.post_params(), object)?).await
    }

    pub async fn replace_status(&self, collection: &Collection, name: &str, object: Vec<u8>) -> Result<String, Error> {
        self.write(collection.replace_subresource("status", name, &self.post_params(), object)?).await
    }

    pub async fn force_apply(&self, collection: &Collection, name: &str, object: Value) -> Result<String, Error> {
        let params = PatchParams { dry_run: self.dry_run, ..PatchParams::apply(FIELD_MANAGER).force() };
        self.write(collection.patch(name, &params, &Patch::Apply(object))?).await
    }

    /// Server-side apply is not forced here.
    pub async fn patch(&self, collection: &Collection, name: &str, patch: Patch<Value>) -> Result<String, Error> {
        let params = PatchParams { dry_run: self.dry_run, ..PatchParams::apply(FIELD_MANAGER) };
        self.write(collection.patch(name, &params, &patch)?).await
    }

    pub async fn delete(&self, collection: &Collection, name: &str, only_if: Preconditions) -> Result<String, Error> {
        let params = DeleteParams { dry_run: self.dry_run, preconditions: Some(only_if), ..DeleteParams::default() };
        self.write(collection.delete(name, &params)?).await
    }

    fn post_params(&self) -> PostParams {
        PostParams { dry_run: self.dry_run, field_manager: Some(FIELD_MANAGER.into()) }
    }

    async fn read(&self, request: Request) -> Result<String, Error> {
        let deadline = self.deadline.unwrap_or(READ_DEADLINE);
        self.call(Call::Read, deadline, async |client| exchange::text(client, request).await).await
    }

    async fn stream(&self, request: Request, deadline: Duration) -> Result<impl AsyncBufRead + Unpin + use<>, Error> {
        self.call(Call::Read, deadline, async |client| exchange::stream(client, request).await).await
    }

    async fn write(&self, request: Request) -> Result<String, Error> {
        tracing::debug!(plane = self.server.plane, method = %request.method(), path = %request.uri(), "writing");
        let deadline = self.deadline.unwrap_or(WRITE_DEADLINE);
        let call = self.call(Call::Write, deadline, async |client| exchange::text(client, request).await);
        // Boxed, or every caller's future would have room for a whole request.
        only_while(&*self.may_write, Box::pin(call)).await
    }

    async fn call<T>(
        &self,
        call: Call,
        deadline: Duration,
        request: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let reconnected = self.server.reconnected();
        let reply = async { request(&self.client()?).await };
        let result = tokio::select! {
            biased;
            result = reply => result,
            () = reconnected => return Err(Error::Unreachable("the connection was replaced".into())),
            () = tokio::time::sleep(deadline) => {
                self.after_silence(call);
                Err(Error::Unreachable(format!("no answer in {deadline:?}")))
            }
        };
        let result = result.map_err(|error| self.server.blame_expiry(error));
        self.server.note_trust(result.as_ref().err());
        self.server.note_outage(result.as_ref().err().filter(|error| call.shows_outage(error)));
        result
    }

    /// One silent connection means that the idle ones, and the watches, may be dead too. But
    /// anyone's webhook can hold up an object's write, and that must cancel no other request.
    fn after_silence(&self, call: Call) {
        // Only the Lease's writes have a deadline of their own.
        let is_about_an_object = call == Call::Write && self.deadline.is_none();
        if is_about_an_object { drop(self.client.take()) } else { self.server.reconnect() }
    }

    fn client(&self) -> Result<Client, Error> {
        let epoch = self.server.connection_epoch();
        let mut held = self.client.borrow_mut();
        if let Some((_, client)) = held.as_ref().filter(|(made_in, _)| *made_in == epoch) {
            return Ok(client.clone());
        }
        let client = self.server.client().map_err(Error::Unreachable)?;
        *held = Some((epoch, client.clone()));
        Ok(client)
    }
}

/// Asks each time `write` is about to make progress, since a process can wake from a breakpoint anywhere.
async fn only_while<T>(
    may_write: &dyn Fn() -> bool,
    write: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let mut write = pin!(write);
    std::future::poll_fn(|context| match may_write() {
        true => write.as_mut().poll(context),
        false => Poll::Ready(Err(Error::NotLeader)),
    })
    .await
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    #[tokio::test]
    async fn a_write_that_wakes_without_permission_goes_no_further() {
        let leading = Cell::new(true);
        let write = async {
            leading.set(false);
            tokio::task::yield_now().await;
            Ok(())
        };
        assert_eq!(only_while(&|| leading.get(), write).await, Err(Error::NotLeader));
    }
}
