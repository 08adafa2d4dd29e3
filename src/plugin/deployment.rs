//! The operator's arguments, as the kubelet would start it from its Deployment.

use std::collections::HashMap;

use serde_json::Value;

use crate::cli::{Cli, with_variables};

/// No other program has a flag that starts like one of these.
const OWN_FLAGS: [&str; 9] = [
    "identity-mappings",
    "identity-adopt-existing",
    "identity-allow-accounts",
    "identity-allow-groups",
    "identity-allow-usernames",
    "identity-revocation-guard",
    "identity-dry-run",
    "argocd-local-clusters",
    "git-sources-allow-application-sets",
];

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The command's first word is the program.
fn arguments(container: &Value) -> impl Iterator<Item = &str> {
    items(&container["command"]).skip(1).chain(items(&container["args"])).filter_map(Value::as_str)
}

/// Names, labels and the image can all be changed in the chart's values, so the flags decide.
pub fn operator_container(deployment: &Value) -> Option<&Value> {
    let is_own = |flag: &str| OWN_FLAGS.iter().any(|own| flag.starts_with(own));
    items(&deployment["spec"]["template"]["spec"]["containers"]).find(|container| {
        let mut variables = items(&container["env"]).filter_map(|variable| variable["name"].as_str());
        arguments(container).filter_map(|argument| argument.strip_prefix("--")).any(is_own)
            || variables.any(|name| is_own(&name.to_lowercase().replace('_', "-")))
    })
}

pub fn parse(container: &Value) -> Result<Cli, String> {
    let mut variables = HashMap::new();
    for variable in items(&container["env"]) {
        if let (Some(name), Some(value)) = (variable["name"].as_str(), variable["value"].as_str()) {
            variables.insert(name, expand(value, &variables)?);
        }
    }
    let expanded: Vec<_> = arguments(container).map(|it| expand(it, &variables)).collect::<Result<_, _>>()?;
    let arguments = with_variables(expanded, |name| variables.get(name).cloned());
    Cli::from_arguments(&arguments)
        .map_err(|error| error.to_string().trim_start_matches("error: ").lines().next().unwrap_or_default().into())
}

/// Whether a setting may come from a ConfigMap or a Secret. The chart gives every flag, and flags win.
pub fn has_hidden_settings(container: &Value) -> bool {
    let is_from_chart = arguments(container).any(|argument| argument.starts_with("--leader-election-id="));
    let has_references = items(&container["env"]).any(|variable| variable.get("valueFrom").is_some());
    !is_from_chart && (has_references || container.get("envFrom").is_some())
}

/// `$(NAME)` is a variable if there is one, and `$$` is `$`.
fn expand(text: &str, variables: &HashMap<&str, String>) -> Result<String, String> {
    /// Linux starts no program with a longer argument or variable.
    const LONGEST: usize = 128 << 10;
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        expanded += before;
        let reference = after.strip_prefix('(').and_then(|inner| inner.split_once(')'));
        rest = match reference {
            Some((name, tail)) => {
                expanded += variables.get(name).unwrap_or(&format!("$({name})"));
                tail
            }
            None => {
                expanded.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
        if expanded.len() > LONGEST {
            return Err(format!("an argument or a variable is longer than {} KiB", LONGEST >> 10));
        }
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("a$$b", "a$b")]
    #[case("$(A)-$(B)", "one-$(B)")]
    #[case("$$(A)", "$(A)")]
    #[case("$$$(A)", "$one")]
    #[case("$A $(A $", "$A $(A $")]
    fn variables_are_expanded_as_the_kubelet_does(#[case] text: &str, #[case] expected: &str) {
        assert_eq!(expand(text, &[("A", "one".into())].into()).unwrap(), expected);
    }
}
