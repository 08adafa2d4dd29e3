//! The moment at which a term of leadership ends unless it is renewed.

use std::time::Instant;

use tokio::sync::watch;

#[derive(Clone)]
pub struct Fence(watch::Sender<Instant>);

impl Fence {
    pub fn until(deadline: Instant) -> Self {
        Self(watch::Sender::new(deadline))
    }

    pub fn is_open(&self) -> bool {
        let deadline = self.0.borrow();
        Instant::now() < *deadline
    }

    /// A fence that has closed stays closed, since what was cached behind it may be out of date.
    pub fn move_to(&self, deadline: Instant) {
        self.0.send_modify(|present| {
            if Instant::now() < *present {
                *present = deadline;
            }
        });
    }

    pub async fn closed(&self) {
        let mut moves = self.0.subscribe();
        while self.is_open() {
            let deadline = *moves.borrow_and_update();
            let _ = tokio::time::timeout_at(deadline.into(), moves.changed()).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::pin::pin;
    use std::time::Duration;

    #[tokio::test]
    async fn closing_early_ends_the_wait_for_good() {
        let later = Instant::now() + Duration::from_secs(3600);
        let fence = Fence::until(later);
        let mut closed = pin!(fence.closed());
        assert!(futures::poll!(&mut closed).is_pending());
        fence.move_to(Instant::now());
        assert!(futures::poll!(closed).is_ready());
        fence.move_to(later);
        assert!(!fence.is_open());
    }
}
