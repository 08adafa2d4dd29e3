//! The ledger that one starts from who remembers nothing.

use super::{CHART, Claim, Ledger, Principal, Record};
use crate::access::aws_auth::Lookup;
use crate::access::mapping::{Mapping, Mappings, stored};
use crate::access::snapshot::Snapshot;

pub struct Recovered {
    pub ledger: Ledger,
    /// There has been a ledger, and it cannot be read.
    pub was_lost: bool,
}

/// The stored ledger, or else an earlier release's record. A mapping takes back the line that it had, which a
/// ledger lacks that was lost, or that an earlier release did not keep up during a rollback.
pub fn recover(snapshot: &Snapshot, mappings: &Mappings) -> Recovered {
    let annotated = snapshot.aws_auth.body.record.as_deref().ok();
    let migrated = || Some(Ledger { lines: annotated?.clone(), ..Ledger::default() });
    let found = snapshot.ledger.body.readable().map(|ledger| Ledger::clone(ledger)).or_else(migrated);
    let has_no_record = found.is_none();
    let mut ledger = found.unwrap_or_default();

    let lookup = Lookup::new(snapshot.map());
    let by_status = snapshot.living().into_iter().filter_map(|object| stored::claim(object, &snapshot.crd));
    let by_annotation = annotated.into_iter().flat_map(|record| of_living(record, mappings));
    let of_chart = mappings.iter().filter(|mapping| mapping.from_chart && has_no_record);
    let by_spelling = of_chart.filter_map(|mapping| spelt_by_us(mapping, &lookup));
    for (principal, claim) in by_status.chain(by_annotation).chain(by_spelling) {
        if lookup.as_claimed(&principal, &claim).is_some() {
            ledger.lines.0.entry(principal).or_insert(claim);
        }
    }
    let stored = &snapshot.ledger.body;
    let is_damaged = stored.exists() && stored.readable().is_none();
    Recovered { was_lost: is_damaged || (has_no_record && !ledger.lines.0.is_empty()), ledger }
}

/// The claims whose mapping still asks for just that.
fn of_living(record: &Record, mappings: &Mappings) -> impl Iterator<Item = (Principal, Claim)> {
    record.0.iter().filter_map(|(principal, claim)| {
        let wanted = mappings.get(&claim.owner)?.valid()?;
        (wanted.principal == *principal && wanted.digest == claim.grant).then(|| (*principal, claim.clone()))
    })
}

/// The chart's mappings have no status to say what they had. No other tool spells a line as we do.
fn spelt_by_us(mapping: &Mapping, lookup: &Lookup) -> Option<(Principal, Claim)> {
    let wanted = mapping.valid()?;
    let claim = mapping.claim(wanted, CHART.into());
    lookup.as_claimed(&wanted.principal, &claim)?.is_in_our_spelling().then_some((wanted.principal, claim))
}
