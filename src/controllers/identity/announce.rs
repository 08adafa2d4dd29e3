//! Sends what the engine has to say to the log, to Events on aws-auth and to the gauges.

use crate::access::aws_auth::Key;
use crate::access::views::{AuditLine, Owner};
use crate::access::{Notice, PassResult};
use crate::model::{Meta, Reason, Resource};
use crate::runtime::metrics::{Family, Gauge, Metrics};
use crate::runtime::reconcile::Job;

pub fn announce(job: &Job, aws_auth: &Meta, notices: &[Notice]) {
    let resource = &Resource::CONFIG_MAP;
    for notice in notices {
        match notice {
            Notice::Audit { line, manager, was_admin, is_admin } => {
                let AuditLine { change, store, arn, mapping, before, after, .. } = &**line;
                tracing::info!(
                    change = change.to_string(),
                    arn,
                    mapping,
                    before,
                    after,
                    manager,
                    store,
                    was_admin,
                    is_admin,
                    "access changed"
                );
            }
            Notice::Done(note) => job.inform(resource, aws_auth, note),
            Notice::Warning(note) => job.warn(resource, aws_auth, note),
            Notice::Standing(note) => job.raise(resource, aws_auth, note),
            Notice::Remark(note) => job.remark(resource, aws_auth, note),
            Notice::RevocationsHeld(message) => {
                job.raise_verbatim(resource, aws_auth, Reason::RevocationsHeld, message)
            }
            Notice::GuardBeginsToWait => tracing::info!("revocations wait for identity.revocationGuard.settle"),
        }
    }
}

pub struct Gauges {
    unparsable: Family<1, Gauge>,
    identities: Family<2, Gauge>,
    pub held: Gauge,
    stuck: Gauge,
}

impl Gauges {
    pub fn new(metrics: &Metrics) -> Self {
        Self {
            unparsable: metrics.get("aws_auth_unparsable", "1 while a key of aws-auth cannot be parsed"),
            identities: metrics.get("identities", "Principals that can log in, through aws-auth or an AccessEntry"),
            held: metrics.get("revocations_held", "Losses of access that wait for identity.revocationGuard.confirm"),
            stuck: metrics.get("access_entry_deletions_stuck", "AccessEntries that should have gone, and have not"),
        }
    }

    pub fn set(&self, result: &PassResult) {
        self.held.set(result.guard.held() as i64);
        self.stuck.set(result.stuck as i64);
        let Some(census) = &result.census else { return };
        for (key, is_unparsable) in Key::BOTH.into_iter().zip(census.unparsable) {
            self.unparsable.get_or_create(&[("key", key.name())]).set(is_unparsable.into());
        }
        for owner in Owner::ALL {
            for (is_admin, admin) in [(false, "false"), (true, "true")] {
                let count = census.count(owner, is_admin) as i64;
                self.identities.get_or_create(&[("owner", owner.as_str()), ("admin", admin)]).set(count);
            }
        }
    }
}

/// A follower's last view would contradict the leader's.
impl Drop for Gauges {
    fn drop(&mut self) {
        self.unparsable.clear();
        self.identities.clear();
        self.held.set(0);
        self.stuck.set(0);
    }
}
