//! `--feature-gates`, read as Kubernetes' component-base reads it.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::controllers::{CONTROLLERS, Controller};

/// The gates that one `--feature-gates` sets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gates(BTreeMap<&'static str, bool>);

impl FromStr for Gates {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut named = BTreeMap::new();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let (name, value) =
                item.split_once('=').ok_or_else(|| format!("missing bool value for {}", item.trim()))?;
            let (name, value) = (name.trim(), value.trim());
            let on = parse_bool(value).map_err(|e| format!("invalid value of {name}={value}: {e}"))?;
            named.insert(name, on);
        }
        let known = || CONTROLLERS.iter().map(|controller| controller.gate);
        let resolve = |(name, on)| match known().find(|gate| *gate == name) {
            Some(gate) => Ok((gate, on)),
            None => Err(format!(
                "unrecognized feature gate: {name} (known gates: {})",
                known().collect::<Vec<_>>().join(", ")
            )),
        };
        named.into_iter().map(resolve).collect::<Result<_, _>>().map(Self)
    }
}

pub(crate) fn help() -> String {
    let defaults: Vec<_> = CONTROLLERS.iter().map(|it| format!("{}={}", it.gate, it.default)).collect();
    format!("Gate=bool pairs [default: {}]", defaults.join(","))
}

/// The controllers that are on after each repeat of the flag, later ones winning.
pub fn enabled(repeats: &[Gates]) -> Vec<&'static Controller> {
    let set = |gate| repeats.iter().rev().find_map(|gates| gates.0.get(gate).copied());
    CONTROLLERS.iter().filter(|controller| set(controller.gate).unwrap_or(controller.default)).collect()
}

/// Accepts what Go's `strconv.ParseBool` does.
pub(crate) fn parse_bool(text: &str) -> Result<bool, String> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case(&[""], "GitSources IdentityMappings Compliance")]
    #[case(&["KopsBootstrap=true,"], "GitSources IdentityMappings Compliance KopsBootstrap")]
    #[case(&[" GitSources = F ,,Compliance=0"], "IdentityMappings")]
    #[case(&["Compliance=true,Compliance=false"], "GitSources IdentityMappings")]
    #[case(&["Compliance=false,GitSources=false", "Compliance=T"], "IdentityMappings Compliance")]
    fn gates_merge_over_the_defaults(#[case] repeats: &[&str], #[case] expected: &str) {
        let repeats: Vec<Gates> = repeats.iter().map(|text| text.parse().unwrap()).collect();
        let on: Vec<_> = enabled(&repeats).iter().map(|controller| controller.gate).collect();
        assert_eq!(on.join(" "), expected);
    }

    #[rstest]
    #[case("Compliance", "missing bool value for Compliance")]
    #[case("Compliance=true, ", "missing bool value for ")]
    #[case("Compliance=yes", "invalid value of Compliance=yes")]
    #[case("Compliance=tRue", "invalid value of Compliance=")]
    #[case("Compliance=bad,Compliance=true", "invalid value of Compliance=bad")]
    #[case("Nope=true,Compliance=", "invalid value of Compliance=")]
    #[case("compliance=true", "unrecognized feature gate: compliance (known gates: GitSources, ")]
    fn mistakes_are_named(#[case] text: &str, #[case] expected: &str) {
        let error = text.parse::<Gates>().unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}
