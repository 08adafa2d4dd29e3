//! Mappings as EKS access entries, with a stand-in for ACK's controller.
