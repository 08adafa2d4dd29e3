//! Who may reach the cluster. Nothing here does I/O or reads a clock.

pub mod arn;
pub mod aws_auth;
pub mod contest;
mod lookup;
pub mod mapping;
pub mod plan;
pub mod record;
#[cfg(test)]
mod tests;
