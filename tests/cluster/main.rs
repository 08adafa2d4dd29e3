//! The binary against real etcd and kube-apiserver, under the chart's own ServiceAccount.

#[path = "../support/mod.rs"]
mod support;

// Tests start in the order of their names, and the longest should not be the last.
#[path = "soak.rs"]
mod a_soak;
mod access_entries;
mod admission;
mod argo_cd;
mod audit;
mod boundary;
mod compliance;
mod crds;
mod defaults;
mod gates;
mod git_sources;
mod guardrails;
mod identity;
mod installing;
mod interference;
mod kops;
mod kops_control_plane;
mod kubeconfigs;
mod leadership;
mod lifecycle;
mod memory;
mod milo;
mod plugin;
mod process;
mod rbac;
mod reuse;
mod tasks;
