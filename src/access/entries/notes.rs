//! What the planner says about an access entry.

use super::marks::DELETION_POLICY;
use super::object::{Foreign, Ours};
use super::withdrawals::{self, Withdrawal};
use crate::model::{Note, Reason};

pub fn synced(object: &Ours) -> Note {
    Note::new(Reason::Synced, format!("the AccessEntry {} is synced{}", object.name, from_ack(object)))
}

pub fn not_synced(object: &Ours) -> Note {
    let name = &object.name;
    if object.ack.is_terminal {
        let message = format!(
            "ACK has given up on the AccessEntry {name}{}. An entry that exists in AWS is never adopted: \
             remove the cause, then delete this object to have it made again",
            from_ack(object)
        );
        Note::new(Reason::SyncFailed, message)
    } else if object.ack.has_failed {
        Note::new(Reason::SyncFailed, format!("the AccessEntry {name} cannot be synced{}", from_ack(object)))
    } else if object.ack.is_synced {
        waiting(name)
    } else {
        Note::new(Reason::NotSynced, waiting(name).message + &from_ack(object))
    }
}

pub fn waiting(name: &str) -> Note {
    Note::new(Reason::NotSynced, format!("waiting for ACK to sync the AccessEntry {name}"))
}

fn from_ack(object: &Ours) -> String {
    match object.ack.message.as_str() {
        "" => String::new(),
        message => format!(": {message}"),
    }
}

pub fn waiting_for_turn() -> Note {
    let message = "admins move one at a time, since a new entry has no policy at first: waiting for other entries";
    Note::new(Reason::WaitingForTurn, message)
}

pub fn replacing(object: &Ours) -> Note {
    Note::new(Reason::NotSynced, format!("waiting for the old AccessEntry {} to go{}", object.name, failure(object)))
}

pub fn old_entry_stays(object: &Ours, cause: &Note) -> Note {
    let message = format!(
        "the AccessEntry {} stays as it is, since losing it could lock people out. As edited, {}",
        object.name, cause.message
    );
    Note::new(cause.reason, message)
}

pub fn leaving(object: &Ours) -> Note {
    let message = format!("the AccessEntry {} goes once aws-auth has the line{}", object.name, failure(object));
    Note::new(Reason::MovingBack, message)
}

fn failure(object: &Ours) -> String {
    if object.ack.has_failed { from_ack(object) } else { String::new() }
}

pub fn stays(object: &Ours, from_chart: bool) -> Note {
    let cause =
        if from_chart { "it is the chart's way back in" } else { "identity.accessEntries.clusterName is unset" };
    Note::new(
        Reason::MovingBack,
        format!("the AccessEntry {} stays, and follows the mapping, since {cause}", object.name),
    )
}

pub fn waiting_for_guard(object: &Ours) -> Note {
    let message = format!(
        "the AccessEntry {} stays until the revocation guard lets it go: see the Events on kube-system/aws-auth",
        object.name
    );
    Note::new(Reason::WaitingForGuard, message)
}

pub fn waiting_for_the_new_name() -> Note {
    let message = "identity.accessEntries.clusterName has changed, and no entry is made until that is confirmed: \
                   see the Events on kube-system/aws-auth";
    Note::new(Reason::WaitingForGuard, message)
}

pub fn no_cluster() -> Note {
    let message = "identity.accessEntries.clusterName is unset, but mappings still have AccessEntries, which override \
                   aws-auth. Those follow their mappings, and none is made: set the name again to move on, or to go back";
    Note::new(Reason::MovingBack, message)
}

pub fn moving_back() -> Note {
    let message = "identity.backend is aws-auth, so mappings get their lines back, and then their AccessEntries may go. \
                   A cluster whose authentication mode is API ignores aws-auth, and those principals would lose their \
                   access: if that is its mode, set identity.backend=access-entries again";
    Note::new(Reason::MovingBack, message)
}

pub fn no_crd() -> Note {
    let message = "the CRD accessentries.eks.services.k8s.aws is not installed, so mappings stay in aws-auth: \
                   install ACK's EKS controller, 1.16.3 or later";
    Note::new(Reason::WaitingForACK, message)
}

pub fn unreadable() -> Note {
    let message = "AccessEntries cannot be listed, so none is written or revoked: see the operator's log";
    Note::new(Reason::WaitingForACK, message)
}

pub fn foreign(object: &Foreign) -> Note {
    let message = format!(
        "the AccessEntry {} is for the same principal, overrides aws-auth, and is not ours. To be rid of it, \
         annotate it with {DELETION_POLICY}=delete, and delete it",
        object.key
    );
    Note::new(Reason::ForeignEntryConflict, message)
}

pub fn overdue(object: &Ours) -> String {
    if object.ack.is_terminal {
        format!("ACK gave up on it{}", from_ack(object))
    } else if !object.ack.has_looked {
        "ACK did not look at it for 5 minutes. Check that ACK runs, and watches its namespace".into()
    } else {
        format!("it was not synced after 5 minutes{}", from_ack(object))
    }
}

pub fn withdrawn(arn: &str, withdrawal: &Withdrawal) -> Note {
    let retry = withdrawal.retry_at().map(|time| format!("It is tried again at {time}. ")).unwrap_or_default();
    let message = format!(
        "the new AccessEntry for the admin {arn} was withdrawn, so that aws-auth applies, because {}. {retry}\
         To try again now, remove the annotation {} from kube-system/aws-auth",
        withdrawal.cause,
        withdrawals::ANNOTATION
    );
    Note::new(Reason::EntryWithdrawn, message)
}

pub fn stuck(object: &Ours) -> Note {
    let cause = if object.ack.has_failed { from_ack(object) } else { ": check that ACK runs".into() };
    not_gone(object, &cause)
}

pub fn not_deleted(object: &Ours, rejection: &Note) -> Note {
    not_gone(object, &format!(": {}", rejection.message))
}

fn not_gone(object: &Ours, cause: &str) -> Note {
    let Ours { name, line, .. } = object;
    Note::new(
        Reason::DeletionStuck,
        format!("the AccessEntry {name} has not gone, so {} still has it{cause}", line.arn),
    )
}

pub fn released(object: &Ours) -> Note {
    let Ours { name, line, .. } = object;
    let message = format!(
        "the AccessEntry {name} is no longer ours, and {} keeps its access whatever happens in aws-auth. \
         To end that, annotate it with {DELETION_POLICY}=delete, and delete it",
        line.arn
    );
    Note::new(Reason::EntryReleased, message)
}

pub fn line_remains(arn: &str) -> Note {
    still_mapped(arn, "its AccessEntry is deleted, but aws-auth has a line for it, which applies again")
}

pub fn not_managed(arn: &str) -> Note {
    still_mapped(arn, "it has an access entry in AWS that ACK does not manage")
}

fn still_mapped(arn: &str, cause: &str) -> Note {
    Note::new(
        Reason::StillMapped,
        format!("{arn} may still log in, since {cause}: remove that if the access should end"),
    )
}
