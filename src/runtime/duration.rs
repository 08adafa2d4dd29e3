//! Durations in flags, as Go writes them.

use std::time::Duration;

pub fn duration(text: &str) -> Result<Duration, String> {
    match text.parse::<kube::core::Duration>() {
        Ok(duration) if !duration.is_negative() => Ok(duration.into()),
        _ => Err("expected a duration such as 15s or 1m30s".into()),
    }
}
