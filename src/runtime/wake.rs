//! Tells one loop that something it reads has changed. Any number of changes make one wake-up.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use tokio::sync::Notify;

#[derive(Clone, Default)]
pub struct Wake(Rc<(Cell<bool>, Notify)>);

impl Wake {
    pub fn set(&self) {
        self.0.0.set(true);
        self.0.1.notify_waiters();
    }

    fn is_set(&self) -> bool {
        self.0.0.get()
    }

    /// Returns at the next change since the last call, or at `deadline`.
    pub async fn wait(&self, deadline: Option<Instant>) {
        if !self.is_set() {
            let changed = self.0.1.notified();
            match deadline {
                Some(deadline) => drop(tokio::time::timeout_at(deadline.into(), changed).await),
                None => changed.await,
            }
        }
        self.0.0.set(false);
    }
}
