//! What `ci/bench` runs. `docs/performance.md` gives the method.

#[path = "../../tests/support/mod.rs"]
mod support;

mod clusters;
mod crowded;
mod growth;
mod isolation;
mod limits;
mod mappings;
mod measure;
mod moving;
mod plan;
mod recovery;
mod rights;
mod scale;

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, fn()); 11] = [
        ("mappings", mappings::run),
        ("crowded", crowded::run),
        ("isolation", isolation::run),
        ("limits", limits::run),
        ("moving", moving::run),
        ("scale", scale::run),
        ("recovery", recovery::run),
        ("plan", plan::run),
        ("rights", rights::run),
        ("clusters", clusters::run),
        ("growth", growth::run),
    ];
    for (_, run) in parts.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|c| c == name)) {
        run();
        println!();
    }
}
