//! The moment at which a term of leadership ends unless it is renewed.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Instant;

use crate::runtime::client::error::Error;
use crate::runtime::wake::Wake;

#[derive(Clone)]
pub struct Fence {
    deadline: Rc<Cell<Instant>>,
    moved: Wake,
}

impl Fence {
    pub fn until(deadline: Instant) -> Self {
        Self { deadline: Rc::new(Cell::new(deadline)), moved: Wake::default() }
    }

    pub fn is_open(&self) -> bool {
        Instant::now() < self.deadline.get()
    }

    /// A fence that has closed stays closed, since what was cached behind it may be out of date.
    pub fn move_to(&self, deadline: Instant) {
        if self.is_open() {
            self.deadline.set(deadline);
            self.moved.set();
        }
    }

    pub async fn closed(&self) {
        while self.is_open() {
            self.moved.wait(Some(self.deadline.get())).await;
        }
    }

    /// Looks at the clock each time `write` is about to make progress, since a process can wake
    /// from a breakpoint anywhere.
    pub async fn guard<T>(&self, write: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let mut write = pin!(write);
        std::future::poll_fn(|context| match self.is_open() {
            true => write.as_mut().poll(context),
            false => Poll::Ready(Err(Error::NotLeader)),
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[tokio::test]
    async fn closing_early_ends_the_wait() {
        let fence = Fence::until(Instant::now() + Duration::from_secs(3600));
        let mut closed = pin!(fence.closed());
        assert!(futures::poll!(&mut closed).is_pending());
        fence.move_to(Instant::now());
        assert!(futures::poll!(closed).is_ready());
    }

    #[tokio::test]
    async fn a_write_that_wakes_after_the_deadline_goes_no_further() {
        let later = Instant::now() + Duration::from_secs(3600);
        let fence = Fence::until(later);
        let write = async {
            fence.move_to(Instant::now());
            tokio::task::yield_now().await;
            Ok(())
        };
        assert_eq!(fence.guard(write).await, Err(Error::NotLeader));
        fence.move_to(later);
        assert!(!fence.is_open());
    }
}
