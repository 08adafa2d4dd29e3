//! What `ci/bench` runs. `docs/performance.md` gives the method.

#[path = "../../tests/support/mod.rs"]
mod support;

mod crowded;
mod isolation;
mod mappings;
mod measure;
mod recovery;
mod scale;

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, fn()); 5] = [
        ("mappings", mappings::run),
        ("crowded", crowded::run),
        ("isolation", isolation::run),
        ("scale", scale::run),
        ("recovery", recovery::run),
    ];
    for (_, run) in parts.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|c| c == name)) {
        run();
        println!();
    }
}
