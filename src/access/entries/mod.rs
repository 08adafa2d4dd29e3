//! EKS access entries, as ACK's AccessEntry objects.

pub mod settings;
