//! Sends what `access` has to say about aws-auth to the log, to Events and to the gauges.

use crate::access::aws_auth::config_map as map;
use crate::access::aws_auth::config_map::ConfigMap;
use crate::access::aws_auth::key::Key;
use crate::access::aws_auth::map::{Map, NAME, NAMESPACE};
use crate::access::decide::guard::Verdict;
use crate::access::entries::foreign::Difference;
use crate::access::entries::write::Write;
use crate::access::ownership::record::Record;
use crate::access::recovery::memory::Report;
use crate::access::views::audit::{self, AuditLine, ForeignChange};
use crate::access::views::logins::{Census, Owner};
use crate::model::{FIELD_MANAGER, Meta, Note, Object, Reason, Resource};
use crate::runtime::metrics::{Family, Gauge, Metrics};
use crate::runtime::reconcile::Job;

pub struct Announcer<'a> {
    job: &'a Job<'a>,
    found: Option<&'a Object<ConfigMap>>,
    pub about: Meta,
}

impl<'a> Announcer<'a> {
    pub fn new(job: &'a Job<'a>, found: Option<&'a Object<ConfigMap>>) -> Self {
        let uid = found.map(|map| map.meta.uid.clone()).unwrap_or_default();
        Self { job, found, about: Meta { namespace: NAMESPACE.into(), name: NAME.into(), uid, ..Meta::default() } }
    }

    pub fn our_write(&self, report: &Report) {
        for line in &report.lines {
            log(line, FIELD_MANAGER);
        }
        for change in &report.uncovered {
            self.foreign_change(change);
        }
        for note in audit::events(&report.lines) {
            self.job.inform(&Resource::CONFIG_MAP, &self.about, &note);
        }
        for note in &report.warnings {
            self.job.warn(&Resource::CONFIG_MAP, &self.about, note);
        }
    }

    pub fn foreign_change(&self, change: &ForeignChange) {
        let manager = map::writer_of(self.found, change.key);
        log(&change.line, manager);
        if let Some(note) = change.warning(manager) {
            self.job.warn(&Resource::CONFIG_MAP, &self.about, &note);
        }
    }

    pub fn foreign_entry_change(&self, difference: &Difference) {
        let Some((line, warning)) = audit::foreign_entry_change(difference) else { return };
        log(&line, "unknown");
        warning.iter().for_each(|note| self.job.warn(&Resource::CONFIG_MAP, &self.about, note));
    }

    pub fn entry_write(&self, write: &Write) {
        let lines = write.effect.iter().map(AuditLine::of_entry).collect();
        self.our_write(&Report { lines, uncovered: Vec::new(), warnings: write.warnings.clone() });
    }

    pub fn guard(&self, verdict: &Verdict) {
        if let Some(message) = &verdict.announcement {
            self.job.raise_verbatim(&Resource::CONFIG_MAP, &self.about, Reason::RevocationsHeld, message);
        }
        verdict.stale_confirm.iter().for_each(|note| self.raise(note));
    }

    pub fn raise(&self, note: &Note) {
        self.job.raise(&Resource::CONFIG_MAP, &self.about, note);
    }

    pub fn remark(&self, note: &Note) {
        self.job.remark(&Resource::CONFIG_MAP, &self.about, note);
    }
}

fn log(line: &AuditLine, manager: &str) {
    let AuditLine { change, store, arn, mapping, before, after, .. } = line;
    tracing::info!(change = change.to_string(), arn, mapping, before, after, manager, store, "access changed");
}

pub struct Gauges {
    unparsable: Family<1, Gauge>,
    identities: Family<2, Gauge>,
    pub held: Gauge,
    pub stuck: Gauge,
}

impl Gauges {
    pub fn new(metrics: &Metrics) -> Self {
        Self {
            unparsable: metrics.get("aws_auth_unparsable", "1 while a key of aws-auth cannot be parsed"),
            identities: metrics.get("identities", "Principals that can log in through aws-auth"),
            held: metrics.get("revocations_held", "Revocations that wait for identity.revocationGuard.confirm"),
            stuck: metrics.get("access_entry_deletions_stuck", "AccessEntries that should have gone, and have not"),
        }
    }

    pub fn set(&self, map: &Map, record: &Record) {
        for key in Key::BOTH {
            self.unparsable.get_or_create(&[("key", key.name())]).set(map.list(key).is_err().into());
        }
        let census = Census::of(map, record);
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
