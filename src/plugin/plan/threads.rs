//! A large plan has two halves at each stage: two trees to read, and then mappings and sources to plan.

/// As much as the main thread has.
const STACK_BYTES: usize = 8 << 20;

/// If both fail, the error is the first one's.
pub fn side_by_side<A, B: Send>(
    first: impl FnOnce() -> Result<A, String>,
    second: impl FnOnce() -> Result<B, String> + Send,
) -> Result<(A, B), String> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, second);
        let thread = thread.map_err(|error| format!("cannot start a thread: {error}"))?;
        Ok((first()?, thread.join().map_err(|_| "a thread has failed")??))
    })
}
