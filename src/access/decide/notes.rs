//! What the planner says about a change that it does not make.

use jiff::Timestamp;

use crate::access::aws_auth::{Key, Line, Located};
use crate::access::mapping::{Mapping, Wanted};
use crate::access::ownership::{ON_DELETE, OnDelete};
use crate::model::{Note, Reason};

/// With no `winner`, it is one of the chart's mappings, which were not given.
pub fn duplicate(winner: Option<&Mapping>, wanted: &Wanted) -> Note {
    let winner = match winner.filter(|winner| !winner.from_chart) {
        Some(object) => format!("the mapping {:?}", object.name),
        None => "identity.mappings in the chart".into(),
    };
    Note::new(Reason::DuplicateMapping, format!("{winner} already maps {}: keep only one of the two", wanted.arn.text))
}

pub fn full() -> Note {
    let message = "it does not fit: aws-auth holds 1 MiB, and the ledger about 10,000 lines. \
                   Remove mappings, or use EKS access entries";
    Note::new(Reason::AwsAuthFull, message)
}

pub fn demotion_waits() -> Note {
    let message = "this edit would leave no admin, so the revocation guard holds it: \
                   undo it, or confirm it as the RevocationsHeld Event on kube-system/aws-auth says";
    Note::new(Reason::WaitingForGuard, message)
}

pub fn overridden_by_our_entry(conflict: &Note) -> Note {
    let message = format!(
        "{}. Meanwhile the mapping's AccessEntry overrides it, but deleting the mapping would bring it into use",
        conflict.message
    );
    Note::new(conflict.reason, message)
}

pub fn contested() -> Note {
    let message =
        "another writer keeps reverting this line, so repairs are paused: see the Event on kube-system/aws-auth";
    Note::new(Reason::Contested, message)
}

pub fn aliased(arn: &str) -> Note {
    let message = format!(
        "the line for {arn} cannot be changed or removed while other lines are YAML aliases of it: spell those out"
    );
    Note::new(Reason::UnsafeEdit, message)
}

pub fn cannot_revoke(arn: &str, cause: &Note) -> Note {
    Note::new(cause.reason, format!("the line for {arn} cannot be revoked yet: {}", cause.message))
}

pub fn crd_is_going() -> Note {
    Note::new(Reason::Orphaned, "the CRD is being deleted, so lines stay as they are")
}

pub fn awaits_the_crd(arn: &str) -> Note {
    let message =
        format!("the mapping that owns {arn} is gone, but its access stays until the operator can read the CRD");
    Note::new(Reason::CRDUnreadable, message)
}

pub fn orphaned(arn: &str) -> Note {
    let message = format!(
        "the line for {arn} stays, since its mapping went when the CRD was deleted or recreated: \
         restore the mapping, and delete it again if the access should end"
    );
    Note::new(Reason::Orphaned, message)
}

pub fn awaits_its_owner(ours: &Line, expires_at: Option<Timestamp>, on_delete: OnDelete) -> Note {
    let expiry = expires_at.map_or_else(|| "no expiresAt".into(), |time| format!("expiresAt {time}"));
    let on_delete = match on_delete {
        OnDelete::Default => "no on-delete",
        OnDelete::Keep => "on-delete keep",
        OnDelete::Remove => "on-delete remove",
    };
    let message = format!(
        "the line for {} belongs to another mapping, which went when the CRD was deleted or recreated: restore that \
         mapping. To take the line over instead, first make this mapping equal to it: {}, with {expiry} and {on_delete}",
        ours.arn, ours.grant
    );
    Note::new(Reason::Orphaned, message)
}

/// `successor` is another mapping for the same principal, and `foreign` a line for it that is not ours.
pub fn expired(time: Timestamp, successor: Option<&Mapping>, foreign: Option<Located>) -> Note {
    let mut message = format!("it expired at {time}: move expiresAt forward to grant it again");
    if let Some(successor) = successor {
        message += &format!(". The principal can still log in through the mapping {:?}", successor.name);
    } else if let Some(foreign) = foreign {
        let key = foreign.list.key.name();
        message += &format!(". The principal can still log in, since {key} has a line for it that is not ours");
    }
    Note::new(Reason::Expired, message)
}

pub fn kept_until(arn: &str, time: Timestamp) -> Note {
    let message = format!("the line for {arn} outlives its mapping until it expires, at {time}");
    Note::new(Reason::KeptUntilExpiry, message)
}

pub fn cannot_expire(wanted: &Wanted) -> Note {
    let message = format!(
        "aws-auth has an equal line for {} that is not ours, so expiresAt would end no access: \
         remove that line, or take it over with identity.adoptExisting",
        wanted.arn.text
    );
    Note::new(Reason::ForeignEntryConflict, message)
}

pub fn drops_nodes(mapping: &Mapping, wanted: &Wanted) -> Note {
    let remedy =
        if mapping.from_chart { "set onDelete: remove".into() } else { format!("annotate it with {ON_DELETE}=remove") };
    let message = format!(
        "this would take system:nodes from {}, and so cut off its nodes. The line stays as it is: \
         put the group back, or if that is meant, {remedy}",
        wanted.arn.text
    );
    Note::new(Reason::NodeEntryKept, message)
}

pub fn outlived_by(arn: &str) -> Note {
    let message = format!("the AccessEntry for {arn} outlives another mapping, and is no longer ours to change");
    Note::new(Reason::ForeignEntryConflict, message)
}

pub fn unsafe_edit(key: Key) -> Note {
    let message = format!(
        "{} would not read back as meant after this edit, which could change lines that are not ours: \
         rewrite it as a plain list",
        key.name()
    );
    Note::new(Reason::UnsafeEdit, message)
}
