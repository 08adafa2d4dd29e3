//! Argo CD reads patterns in three ways. Each check here refuses those that it would not read as they look.

use super::braces;
use crate::sources::glob::{Glob, is_literal};

/// What a URL's path may hold without all of it being escaped, wildcards included.
const URL_PUNCTUATION: &str = "-._~!$&'()*+,;=:@[]/?%";

pub fn check_destination(pattern: &str) -> Result<(), String> {
    if is_literal(pattern) {
        return Ok(());
    }
    Glob::parse(pattern)?;
    braces::check(pattern).map_err(|why| format!("{why}, so list the alternatives as separate entries"))
}

/// For what a sync window or a service account applies to.
pub fn check_selector(pattern: &str) -> Result<(), String> {
    if pattern.trim_start().starts_with('!') {
        return Err("Argo CD has no negation here".into());
    }
    Glob::parse(pattern)?;
    match braces::are_plain(pattern) {
        true => Ok(()),
        false => Err("Argo CD misreads some alternatives that are empty or have wildcards, so list them apart".into()),
    }
}

/// Argo CD normalises an entry of `sourceRepos` as a URL, and only then reads it as a glob.
pub fn check_repository(pattern: &str) -> Result<(), String> {
    let pattern = pattern.trim();
    if is_literal(pattern) {
        return Ok(());
    }
    if let Some(odd) = pattern.chars().find(|c| !c.is_ascii_alphanumeric() && !URL_PUNCTUATION.contains(*c)) {
        return Err(format!("Argo CD escapes {odd:?} and the wildcards with it, so list each repository or prefix"));
    }
    let is_escape = |after: &str| after.get(..2).is_some_and(|code| code.chars().all(|c| c.is_ascii_hexdigit()));
    if !pattern.split('%').skip(1).all(is_escape) {
        return Err("a % must be followed by two hexadecimal digits".into());
    }
    if !is_url(pattern) {
        return Err(
            "Argo CD reads it as a URL, so only its path may have brackets, and only its host and path wildcards"
                .into(),
        );
    }
    Glob::parse(pattern)?;
    Ok(())
}

/// Whether what comes before the path survives being parsed.
fn is_url(pattern: &str) -> bool {
    let (scheme, rest) = pattern.split_once("://").unwrap_or(("", pattern));
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    let (user, address) = authority.split_once('@').unwrap_or(("", authority));
    let (host, port) = address.split_once(':').unwrap_or((address, ""));
    let is_port_valid = match (scheme, user) {
        // With no scheme, what comes before a colon is taken for one.
        ("", "") => port.is_empty() || (is_literal(host) && host.starts_with(|c: char| c.is_ascii_alphabetic())),
        // As in git@host:path.
        ("", _) => true,
        _ => is_literal(port),
    };
    is_literal(scheme) && is_literal(user) && !host.contains(['[', ']']) && is_port_valid
}

/// Argo CD matches a resource's group, kind and name with Go's `filepath.Match`. A pattern that this cannot
/// read matches nothing, so a deny entry would deny nothing.
pub fn check_resource(pattern: &str) -> Result<(), &'static str> {
    if pattern.contains(['{', '}', ',']) {
        return Err("Argo CD reads no braces or commas here, so list each alternative as an entry of its own");
    }
    if pattern.starts_with('!') || pattern.contains("[!") {
        return Err("Argo CD reads ! as plain text here");
    }
    if pattern.trim() != pattern || pattern.contains('\\') {
        return Err("it has a space at one end, or a backslash");
    }
    let mut rest = pattern;
    while let Some((_, opened)) = rest.split_once('[') {
        let (class, after) = opened.split_once(']').ok_or("a [ is not closed")?;
        if !is_class(class.strip_prefix('^').unwrap_or(class)) {
            return Err("brackets hold characters and ranges, such as [a-z0-9], and no other -");
        }
        rest = after;
    }
    Ok(())
}

fn is_class(class: &str) -> bool {
    let characters: Vec<_> = class.chars().collect();
    let mut rest = characters.as_slice();
    loop {
        rest = match rest {
            [] => return !class.is_empty(),
            ['-', ..] => return false,
            [low, '-', high, after @ ..] if low <= high && *high != '-' => after,
            [_, after @ ..] => after,
        };
    }
}
