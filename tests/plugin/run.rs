//! `kubectl-gitops`, and what it printed. The cluster tests use this too.

use std::process::{Command, Output};

use crate::support::*;

/// It finds the pinned tools, and no kubeconfig but one that a test names.
pub fn plugin() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-gitops"));
    let tools = std::path::Path::new(tool("kubectl").get_program()).with_file_name("");
    command.env_clear().env("HOME", "/nonexistent").env("PATH", format!("{}:/usr/bin:/bin", tools.display()));
    command
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap_or_else(|| panic!("it was killed: {err}")), out, err }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// A plan in short: each change as `ACTION NAME`, and each new finding as `REASON NAME`.
    #[track_caller]
    pub fn outline(&self) -> Vec<String> {
        let plan = self.json();
        let line = |item: &Value| {
            let name = text(item.get("arn").unwrap_or(&item["name"]));
            let what = item.get("action").or(item.get("reason")).map_or("move".into(), text);
            format!("{what} {}", name.rsplit('/').next().unwrap())
        };
        let lists =
            ["access", "moves", "sources", "subprocessors", "refusals", "warnings"].map(|list| items(&plan[list]));
        lists.into_iter().flatten().filter(|item| item["new"] != false).map(line).collect()
    }

    #[track_caller]
    pub fn expect(&self, code: i32, outline: &[&str]) -> &Self {
        assert_eq!((self.code, self.outline()), (code, outline.iter().map(|it| it.to_string()).collect()), "{self:?}");
        self
    }

    /// It printed no plan, and an error with `part` in it.
    #[track_caller]
    pub fn expect_error(&self, part: &str) {
        assert_eq!((self.code, self.out.as_str()), (2, ""), "{self:?}");
        assert_has(&self.err[self.err.find("error: ").unwrap()..], part);
    }
}
