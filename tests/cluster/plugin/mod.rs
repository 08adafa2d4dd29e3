//! `kubectl gitops` against a live cluster.
