//! What a Vendor's Subprocessor should be. A profile's private fields are private to `api`, so
//! nothing here can publish them.

use super::api::{Disclosure, Phase, StoredSubprocessor, StoredVendor, SubprocessorFields, VendorFields, VendorSpec};
use crate::model::{Note, Outcome, Reason, Report};

#[derive(Debug, PartialEq)]
pub enum Action {
    /// Create the Subprocessor if it is missing, and give it this status.
    Publish(Box<Report<SubprocessorFields>>),
    Withdraw,
    Leave,
}

pub fn is_ours(subprocessor: &StoredSubprocessor) -> bool {
    subprocessor.spec().is_ok_and(|spec| spec.vendor_ref == subprocessor.meta.name)
}

/// What to say of the Subprocessor of a Vendor that was not itself deleted.
pub fn orphaned(name: &str) -> Note {
    let message = format!(
        "the Vendor {name:?} went when its CRD was deleted or recreated, so it stays disclosed: restore the Vendor, or delete the Subprocessor by hand"
    );
    Note::new(Reason::Orphaned, message)
}

/// `found` is the Subprocessor that has the Vendor's name.
pub fn plan(vendor: &StoredVendor, found: Option<&StoredSubprocessor>) -> (Action, Report<VendorFields>) {
    let name = &vendor.meta.name;
    let unpublished = |outcome| Report::new(outcome, VendorFields::default());
    let disclosure = match vendor.spec() {
        _ if vendor.meta.is_deleting() => None,
        Ok(spec) => disclosure(spec),
        Err(note) => return (Action::Leave, Report::new(Outcome::Problem(note), vendor.fields().clone())),
    };
    match (disclosure, found) {
        (None, _) => {
            let action = if found.is_some_and(|s| is_ours(s) && !s.meta.is_deleting()) {
                Action::Withdraw
            } else {
                Action::Leave
            };
            (
                action,
                unpublished(Outcome::Ready(Note::new(Reason::Reconciled, "not disclosed: it has no Active profile"))),
            )
        }
        (Some(_), Some(other)) if !is_ours(other) => {
            let message = format!(
                "the Subprocessor {name:?} is not ours, since its spec.vendorRef is not its name: delete it, or rename the Vendor"
            );
            (Action::Leave, unpublished(Outcome::Problem(Note::new(Reason::NameConflict, message))))
        }
        (disclosure, _) => {
            let disclosed = || Outcome::Ready(Note::new(Reason::Reconciled, "disclosed"));
            let public = Report::new(disclosed(), SubprocessorFields { disclosure });
            (
                Action::Publish(public.into()),
                Report::new(disclosed(), VendorFields { subprocessor_ref: Some(name.clone()) }),
            )
        }
    }
}

fn disclosure(spec: &VendorSpec) -> Option<Disclosure> {
    let profile = spec.compliance_profile.as_ref().filter(|profile| profile.phase == Phase::Active)?;
    Some(Disclosure {
        display_name: spec.display_name.clone(),
        legal_entity: spec.legal_entity.clone(),
        country_of_incorporation: spec.country_of_incorporation.clone(),
        website: spec.website.clone(),
        purpose: profile.purpose.clone(),
        data_categories: profile.data_categories.clone(),
        processing_regions: profile.processing_regions.clone(),
        transfer_mechanism: profile.transfer_mechanism,
        effective_date: profile.effective_date.clone(),
        phase: profile.phase,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Object;
    use rstest::rstest;
    use serde_json::json;

    #[rstest]
    #[case("Active", None, "Publish", "Reconciled")]
    #[case("Active", Some("v"), "Publish", "Reconciled")]
    #[case("Active", Some("other"), "Leave", "NameConflict")]
    #[case("Draft", Some("v"), "Withdraw", "Reconciled")]
    #[case("Draft", Some("other"), "Leave", "Reconciled")]
    #[case("Retired", Some("v"), "Leave", "InvalidSpec")]
    fn only_our_own_subprocessor_is_touched(
        #[case] phase: &str,
        #[case] vendor_ref: Option<&str>,
        #[case] action: &str,
        #[case] reason: &str,
    ) {
        let profile = json!({"purpose": "p", "dataCategories": ["billing"], "transferMechanism": "SCCs", "riskTier": "Low", "phase": phase});
        let spec = json!({"displayName": "V", "legalEntity": "V", "countryOfIncorporation": "DE", "complianceProfile": profile});
        let vendor = Object::from_json(json!({"metadata": {"name": "v"}, "spec": spec}));
        let found = vendor_ref.map(|r| Object::from_json(json!({"metadata": {"name": "v"}, "spec": {"vendorRef": r}})));
        let (planned, report) = plan(&vendor, found.as_ref());
        assert!(format!("{planned:?}").starts_with(action), "{planned:?}");
        assert_eq!(report.outcome.note().reason.as_str(), reason);
    }
}
