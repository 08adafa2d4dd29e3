//! Whether a control plane accepts us, which is asked once, before any controller starts there.

use std::time::{Duration, Instant};

use super::lease::Campaign;
use crate::model::Resource;
use crate::runtime::client::{Api, Error};

/// A role applied a moment ago may not have reached the authorizer, so a refusal is tried again.
const REFUSAL_GRACE: Duration = Duration::from_secs(2);
const FIRST_ANSWER: Duration = Duration::from_secs(5);
const REMINDER: Duration = Duration::from_secs(60);

pub struct Entrance<'a> {
    pub api: &'a Api,
    /// None when leader election is off.
    pub campaign: Option<&'a Campaign<'a>>,
    /// A kind that we must be allowed to list.
    pub needed: Option<Resource>,
}

enum Answer {
    Accepted,
    /// With a message for the user.
    Refused(String),
    /// The server is away or in trouble, which says nothing about our settings.
    Unclear,
}

impl Entrance<'_> {
    /// Fails if the server keeps refusing us.
    pub async fn check(&self) -> Result<(), String> {
        let started = Instant::now();
        let check = async {
            while let Answer::Refused(cause) = self.ask().await {
                if started.elapsed() > REFUSAL_GRACE {
                    return Err(cause);
                }
                tokio::time::sleep(REFUSAL_GRACE / 4).await;
            }
            Ok(())
        };
        tokio::time::timeout(FIRST_ANSWER, check).await.unwrap_or(Ok(()))
    }

    /// After a failed check: logs the cause, and returns once the server accepts us.
    pub async fn wait_out(&self, mut cause: String) {
        let plane = self.api.server.plane;
        let mut remind_at = Instant::now();
        loop {
            if Instant::now() >= remind_at {
                tracing::error!(plane, "{cause}");
                remind_at = Instant::now() + REMINDER;
            }
            tokio::time::sleep(REFUSAL_GRACE).await;
            match self.ask().await {
                Answer::Accepted => return tracing::info!(plane, "no longer refused"),
                Answer::Refused(latest) if latest != cause => (cause, remind_at) = (latest, Instant::now()),
                Answer::Refused(_) | Answer::Unclear => {}
            }
        }
    }

    async fn ask(&self) -> Answer {
        let answer = match self.campaign {
            Some(campaign) => answer(campaign.rehearse().await, &[401, 403, 404], |error| campaign.explain(error)),
            None => answer(self.api.ping().await, &[401], |_| self.api.server.refusal_of_credentials()),
        };
        match (answer, self.needed) {
            (Answer::Accepted, Some(resource)) => self.ask_for(&resource).await,
            (answer, _) => answer,
        }
    }

    async fn ask_for(&self, resource: &Resource) -> Answer {
        let server = &self.api.server;
        let listed = self.api.peek(&resource.collection("")).await.map(drop);
        answer(listed, &[401, 403], |error| {
            let what = format!("cannot list {} on {}", resource.name(), server.url());
            format!("{what}: {error}{}: apply what milo.manifestsForUser renders for this user", server.hint())
        })
    }
}

fn answer(result: Result<(), Error>, refusals: &[u16], explain: impl Fn(&Error) -> String) -> Answer {
    let Err(error) = result else { return Answer::Accepted };
    match error.code() {
        Some(code) if refusals.contains(&code) => Answer::Refused(explain(&error)),
        // Such as a CRD that is not there yet, or a Lease that changed meanwhile.
        Some(403 | 404 | 409) => Answer::Accepted,
        _ => Answer::Unclear,
    }
}
