//! What the operator says about an object: a fixed reason, and a message.

use strum::{IntoStaticStr, VariantArray};

const LONGEST_MESSAGE: usize = 2000;

/// Serves as condition reason, Event reason and metric label. `docs/operations.md` explains each one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
pub enum Reason {
    // All kinds
    Reconciled,
    InvalidSpec,
    OverLimit,
    RequestRefused,
    RequestFailed,
    RequestSlow,
    NameConflict,
    Orphaned,
    CRDUnreadable,
    NotChecked,

    // IAMIdentityMapping
    Mapped,
    AlreadyPresent,
    DryRun,
    InvalidARN,
    ForeignEntryConflict,
    DuplicateMapping,
    NotAllowed,
    Expired,
    NodeEntryKept,
    AwsAuthUnparsable,
    UnsafeEdit,
    AwsAuthFull,
    Contested,
    RecordTooNew,
    LedgerUnavailable,
    WaitingForGuard,
    RolePathDropped,
    UnusedLine,
    RootUser,
    UnknownPartition,
    UnknownPlaceholder,
    CallerChoosesName,
    EmptyUsername,
    NoSession,
    InvalidOnDelete,
    NearMiss,
    ReservedName,
    NodeEntryReleased,
    KeptUntilExpiry,
    RevocationsHeld,
    Confirmed,
    StaleConfirm,
    StillMapped,
    IgnoredText,
    ForeignAdmin,
    LastAdminRemoved,
    NodeAccessRemoved,
    LineReturned,
    LedgerLost,
    Granted,
    Updated,
    Revoked,
    Removed,
    Released,
    Adopted,
    MoreChanges,

    // IAMIdentityMapping, as an access entry
    Synced,
    NotSynced,
    SyncFailed,
    NotRepresentable,
    WaitingForACK,
    WaitingForTurn,
    EntryWithdrawn,
    EntryReleased,
    DeletionStuck,
    MovingBack,
    Moved,

    // RestrictedGitSource
    WaitingForArgoCD,
    WrongNamespace,
    InvalidName,
    InvalidSourceNamespace,
    ProtectedNamespace,
    NamespaceTaken,
    DestinationOverlap,
    NegatedPattern,
    InvalidPattern,
    InvalidProject,
    RestrictionDropped,
    BoundaryNotEnforced,
    EscapeAllowed,
    SharedDestination,
    NamespaceMetadataUnsupported,
    FieldsDropped,
    FieldsAltered,
    FormerNamespaceInUse,
    NotSuspended,
    LeftBehind,
    ProjectInUse,
    DeleteHooksRefused,
    SyncEnded,
    SyncWouldStop,

    // Vendor
    Disclosed,
    DisclosureChanged,
    Withdrawn,

    // KopsConfig and KopsControlPlane
    DataSecretCreated,
    WaitingForClusterAPI,
    WaitingForOwner,
    WaitingForCluster,
    WaitingForInfrastructure,
    WaitingForUserData,
    Paused,
    NotPaused,
    SecretConflict,
    NotNodeupScript,
    StillEncoded,
    NotAWorker,
    ClusterMismatch,
    InstanceGroupMismatch,
    UserDataTooLarge,
    SourceUnchanged,
    SourceChanged,
    NotServed,
    Initialized,
    WaitingForKubeconfig,
    StatusPruned,

    // Only in metrics
    ApiUnavailable,
    StaleRead,
    WatchFailed,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Whether it can be a problem, a warning or a failure. The others tell of success.
    pub fn is_trouble(self) -> bool {
        use Reason::*;
        let is_a_good_state = matches!(
            self,
            Reconciled | Mapped | Synced | DataSecretCreated | NotPaused | SourceUnchanged | Initialized
        );
        let is_a_change_of_access = matches!(
            self,
            Granted | Updated | Revoked | Removed | Released | Adopted | Moved | MoreChanges | Confirmed
        );
        let is_a_notice = matches!(self, Disclosed | DisclosureChanged | Withdrawn);
        !(is_a_good_state || is_a_change_of_access || is_a_notice)
    }

    /// Whether the problem lies in another object, and ends when that one goes.
    pub fn is_conflict(self) -> bool {
        matches!(
            self,
            Self::NameConflict
                | Self::ForeignEntryConflict
                | Self::DuplicateMapping
                | Self::NamespaceTaken
                | Self::DestinationOverlap
        )
    }
}

/// A reason, with a message that says what is wrong, where, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    pub reason: Reason,
    pub message: String,
}

impl Note {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        let mut message = message.into();
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        Self { reason, message }
    }

    pub fn undecodable(cause: &str) -> Self {
        Self::new(Reason::InvalidSpec, format!("spec cannot be read: {cause}"))
    }
}
