//! One controller's thread. It has its own connections and caches, so no other controller's work
//! can delay it, and its own work delays neither the probes nor the Lease.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;
use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::fence::Fence;
use crate::runtime::client::{Api, Server};
use crate::runtime::process::EventLoop;
use crate::runtime::reconcile::{Context, Reconciler, Review};
use crate::runtime::wake::Wake;

/// As much as the main thread has. Only the part that is used takes memory.
const STACK_BYTES: usize = 8 << 20;

type Open = Box<dyn Fn(&Api, &Wake) -> Rc<dyn Reconciler> + Send>;

#[derive(Clone)]
struct Term {
    /// There is none when leader election is off.
    fence: Option<Fence>,
    first_job_done: CancellationToken,
}

#[derive(Clone)]
enum Role {
    /// Opening caches now could mean listing everything twice.
    Undecided,
    Follower,
    Leader(Term),
}

pub struct Worker {
    pub(super) goes_first: bool,
    role: watch::Sender<Role>,
    drained: CancellationToken,
}

struct Thread {
    name: &'static str,
    api: Api,
    open: Open,
    answers_reviews: bool,
    current: RefCell<Option<Rc<dyn Reconciler>>>,
}

impl Worker {
    /// With `reviews`, the controller keeps its caches open as a follower too.
    pub fn spawn(
        name: &'static str,
        goes_first: bool,
        server: Arc<Server>,
        open: Open,
        reviews: Option<mpsc::UnboundedReceiver<Review>>,
    ) -> Result<Self, String> {
        let (role, roles) = watch::channel(Role::Undecided);
        let worker = Self { goes_first, role, drained: CancellationToken::new() };
        let drained = worker.drained.clone();
        let event_loop = EventLoop::new()?;
        let run = move || {
            let answers_reviews = reviews.is_some();
            let thread = Thread { name, api: Api::new(server), open, answers_reviews, current: RefCell::default() };
            event_loop.run(async { tokio::join!(thread.play(roles, drained), thread.answer(reviews)) });
        };
        let spawned = std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(run);
        spawned.map(|_| worker).map_err(|e| format!("cannot start a thread: {e}"))
    }

    pub fn follow(&self) {
        self.role.send_if_modified(|role| !matches!(std::mem::replace(role, Role::Follower), Role::Follower));
    }

    /// The token says when the controller has finished a job.
    pub(super) fn lead(&self, fence: Option<Fence>) -> CancellationToken {
        let first_job_done = CancellationToken::new();
        self.role.send_replace(Role::Leader(Term { fence, first_job_done: first_job_done.clone() }));
        first_job_done
    }

    /// Completes once the process is stopping, and the controller has no write under way.
    pub(super) async fn drained(&self) {
        self.drained.cancelled().await;
    }
}

impl Thread {
    async fn play(&self, mut roles: watch::Receiver<Role>, drained: CancellationToken) {
        loop {
            let role = roles.borrow_and_update().clone();
            tokio::select! {
                biased;
                Ok(()) = roles.changed() => {}
                () = self.act_as(&role) => return drained.cancel(),
            }
            if matches!(role, Role::Leader(_)) {
                self.current.take();
            }
        }
    }

    /// Returns when the process stops.
    async fn act_as(&self, role: &Role) {
        let stop = &self.api.process().stop;
        match role {
            Role::Leader(term) => return self.lead(term.clone()).await,
            Role::Follower if self.answers_reviews && !stop.is_cancelled() => drop(self.reconciler()),
            Role::Follower | Role::Undecided => {}
        }
        stop.cancelled().await;
    }

    /// A follower's caches may have missed what the last leader did, so each term lists afresh.
    async fn lead(&self, Term { fence, first_job_done }: Term) {
        let api = self.api.writing_only_while(move || fence.as_ref().is_none_or(Fence::is_open));
        let wake = Wake::default();
        let reconciler = (self.open)(&api, &wake);
        self.current.replace(Some(reconciler.clone()));
        let context = Context::new(&api, &wake, self.name, first_job_done);
        reconciler.lead(&context).instrument(tracing::error_span!("reconcile", controller = self.name)).await;
    }

    fn reconciler(&self) -> Rc<dyn Reconciler> {
        let open_read_only = || (self.open)(&self.api.writing_only_while(|| false), &Wake::default());
        self.current.borrow_mut().get_or_insert_with(open_read_only).clone()
    }

    async fn answer(&self, reviews: Option<mpsc::UnboundedReceiver<Review>>) {
        let Some(mut reviews) = reviews else { return pending().await };
        let reviews = stream::poll_fn(|context| reviews.poll_recv(context));
        // Yielding lets the controller's own work run between any two reviews.
        let paced = reviews.then(async |review| {
            tokio::task::yield_now().await;
            review
        });
        paced.for_each_concurrent(None, |review| review.answer(|| self.reconciler())).await;
    }
}
