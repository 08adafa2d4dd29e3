//! What `ci/bench` runs. `docs/performance.md` gives the method.

#[path = "../../tests/support/mod.rs"]
mod support;

mod crowded;
mod isolation;
mod mappings;
mod measure;
mod plan;
mod recovery;
mod scale;

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, fn()); 6] = [
        ("mappings", mappings::run),
        ("crowded", crowded::run),
        ("isolation", isolation::run),
        ("scale", scale::run),
        ("recovery", recovery::run),
        ("plan", plan::run),
    ];
    for (_, run) in parts.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|c| c == name)) {
        run();
        println!();
    }
}
