//! `ci/e2e-comment`, on sample events, against a stand-in for GitHub's API.

use std::process::Command;

use rstest::rstest;

use crate::support::stand_in::*;
use crate::support::*;

const HEAD: &str = "1111111111111111111111111111111111111111";

struct Outcome {
    output: String,
    /// The path and state of each status that was posted.
    statuses: Vec<String>,
}

fn reply(path: &str) -> (u16, Value) {
    let pull = |state, repository: Value| json!({"state": state, "head": {"sha": HEAD, "repo": repository}});
    match path.trim_start_matches("/repos/org/repo/") {
        "collaborators/writer/permission" => (200, json!({"permission": "write"})),
        "collaborators/reader/permission" => (200, json!({"permission": "read"})),
        "pulls/1" => (200, pull("open", json!({"full_name": "org/repo"}))),
        "pulls/2" => (200, pull("open", json!({"full_name": "fork/repo"}))),
        "pulls/3" => (200, pull("closed", json!({"full_name": "org/repo"}))),
        "pulls/4" => (200, pull("open", Value::Null)),
        path if path.starts_with("statuses/") => (201, json!({})),
        _ => (404, json!({"message": "Not Found"})),
    }
}

fn script(arguments: &[&str], event: Value) -> Outcome {
    tool("jq");
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("output");
    std::fs::write(folder.path().join("event"), event.to_string()).unwrap();
    let (posted, statuses) = std::sync::mpsc::channel();
    let github = StandIn::start(move |Asked { method, path, head, body }| {
        assert_has(head, "Bearer token");
        if method == "POST" {
            posted.send(format!("{path} {}", text(&body["state"]))).unwrap();
        }
        let (code, body) = reply(&path);
        json_reply(code, body)
    });
    let mut command = Command::new(root().join("ci/e2e-comment"));
    command.env_clear().env("PATH", format!("{}/.tools/main/bin:{}", root().display(), std::env::var("PATH").unwrap()));
    command.envs([
        ("GITHUB_REPOSITORY", "org/repo"),
        ("GITHUB_TOKEN", "token"),
        ("GITHUB_RUN_ID", "7"),
        ("GITHUB_SERVER_URL", "https://git.example"),
    ]);
    command.env("GITHUB_API_URL", &github.url).env("GITHUB_EVENT_PATH", "event").env("GITHUB_OUTPUT", &output);
    run(command.current_dir(&folder).args(arguments));
    assert!(!folder.path().join("ran").exists());
    Outcome { statuses: statuses.try_iter().collect(), output: std::fs::read_to_string(output).unwrap_or_default() }
}

#[rstest]
#[case::own_branch("writer", 1, "/e2e", true)]
#[case::as_browsers_send_it("writer", 1, " /e2e \r\n", true)]
#[case::fork_with_its_commit("writer", 2, "/e2e HEAD", true)]
#[case::stranger("stranger", 1, "/e2e", false)]
#[case::reader("reader", 1, "/e2e", false)]
#[case::fork_with_no_commit("writer", 2, "/e2e", false)]
#[case::deleted_fork("writer", 4, "/e2e", false)]
#[case::short_commit("writer", 2, "/e2e 1111111", false)]
#[case::commit_has_moved("writer", 2, "/e2e 2222222222222222222222222222222222222222", false)]
#[case::own_branch_has_moved("writer", 1, "/e2e 2222222222222222222222222222222222222222", false)]
#[case::closed("writer", 3, "/e2e", false)]
#[case::shell_characters("writer", 1, "/e2e $(touch ran); `touch ran` \"'", false)]
#[case::further_lines("writer", 1, "/e2e\nsha=HEAD", false)]
fn only_a_writer_starts_the_suite_and_only_on_the_commit_meant(
    #[case] user: &str,
    #[case] number: u8,
    #[case] body: &str,
    #[case] runs: bool,
) {
    let event = json!({"issue": {"number": number, "pull_request": {}}, "comment": {"body": body.replace("HEAD", HEAD), "user": {"login": user}}});
    let outcome = script(&["authorize"], event);
    assert_eq!(outcome.output, if runs { format!("sha={HEAD}\n") } else { String::new() });
    assert_eq!(outcome.statuses, Vec::from_iter(runs.then(|| format!("/repos/org/repo/statuses/{HEAD} pending"))));
}

#[rstest]
fn the_result_is_a_status_on_the_tested_commit(
    #[values(("success", "success"), ("failure", "failure"), ("cancelled", "error"))] case: (&str, &str),
) {
    assert_eq!(
        script(&["report", HEAD, case.0], json!({})).statuses,
        [format!("/repos/org/repo/statuses/{HEAD} {}", case.1)]
    );
}
