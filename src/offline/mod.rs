//! A cluster in memory, for the plugin and the tests.

#[cfg(test)]
mod simulation;
