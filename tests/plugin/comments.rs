//! The GitHub Action and the manual's job for GitLab, against a stand-in for both APIs that has the real plugin.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use rstest::rstest;

use crate::harness::*;
use crate::repository::*;
use crate::run::{Run, plugin};
use crate::support::stand_in::*;
use crate::support::*;

const PAGE: &str = "docs/tasks/review-a-pull-request.md";
const ACTION: &str = ".github/actions/plan";
const ARCHIVE: &str = concat!("kubectl-gitops_", env!("CARGO_PKG_VERSION"), "_linux_amd64.tar.gz");
const TOKEN: &str = "do-not-show";

#[derive(Default)]
struct Forge {
    archive: Vec<u8>,
    checksums: String,
    /// With the fields of both GitHub and GitLab. An id is a position.
    comments: Vec<Value>,
    is_read_only: bool,
    /// The token is a person's.
    has_a_user: bool,
}

fn comment_by(login: &str, id: usize, body: &Value) -> Value {
    let user = json!({"login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" }});
    json!({"id": id, "body": body, "user": user, "author": {"id": login.len()}})
}

impl Forge {
    fn answer(&mut self, Asked { method, path, head, body }: Asked) -> (u16, Vec<u8>) {
        let login = if self.has_a_user { "robot" } else { "github-actions[bot]" };
        let (path, query) = path.split_once('?').unwrap_or((&path, ""));
        let (folder, name) = path.rsplit_once('/').unwrap();
        let is_public = folder == "/download";
        if !is_public && !head.contains(&format!(" {TOKEN}\r\n")) {
            return json_reply(401, json!({}));
        }
        let is_a_list = ["/repos/org/fleet/issues/7/comments", "/projects/1/merge_requests/7/notes"].contains(&path);
        match (method.as_str(), folder, name) {
            ("GET", "/repos/org/tool/releases/tags", concat!("v", env!("CARGO_PKG_VERSION"))) => {
                json_reply(200, json!({"assets": [{"id": 1, "name": "checksums.txt"}, {"id": 2, "name": ARCHIVE}]}))
            }
            ("GET", "/repos/org/tool/releases/assets", _) if !head.contains("application/octet-stream") => {
                json_reply(200, json!({}))
            }
            ("GET", "/repos/org/tool/releases/assets", "1") | ("GET", "/download", "checksums.txt") => {
                (200, self.checksums.clone().into())
            }
            ("GET", "/repos/org/tool/releases/assets", "2") | ("GET", "/download", ARCHIVE) => {
                (200, self.archive.clone())
            }
            ("GET", "", "user") if self.has_a_user => json_reply(200, json!({"login": login, "id": login.len()})),
            ("GET", ..) if is_a_list => {
                let page = query.split_once("&page=").map_or(1, |(_, page)| page.parse().unwrap());
                json_reply(200, self.comments.chunks(100).nth(page - 1).unwrap_or_default().into())
            }
            _ if self.is_read_only => json_reply(403, json!({})),
            ("POST", ..) if is_a_list => {
                self.comments.push(comment_by(login, self.comments.len(), &body["body"]));
                json_reply(201, json!({}))
            }
            ("PATCH", "/repos/org/fleet/issues/comments", id) | ("PUT", "/projects/1/merge_requests/7/notes", id) => {
                self.comments[id.parse::<usize>().unwrap()]["body"] = body["body"].clone();
                json_reply(200, json!({}))
            }
            _ => json_reply(404, json!({})),
        }
    }
}

/// A pull request that is checked out as GitHub does it, merged into a base that has moved on.
struct PullRequest {
    repository: Repository,
    runner: Folder,
    forge: Arc<Mutex<Forge>>,
    server: StandIn,
}

impl PullRequest {
    fn to(manifest: &str) -> Self {
        let repository = Repository::with(&[("cluster/all.yaml", yaml(&[mapping("a")]))]);
        repository.git(&["branch", "theirs"]);
        repository.write("cluster/later.yaml", yaml(&[mapping("later")])).commit().git(&["branch", "base"]);
        repository.git(&["checkout", "--quiet", "theirs"]);
        repository.write("cluster/all.yaml", manifest).commit().git(&["checkout", "--quiet", "--detach", "base"]);
        repository.git(&["merge", "--quiet", "--no-edit", "theirs"]);

        // A script that starts the plugin is far quicker to pack than the plugin.
        let runner = Folder::new();
        let pack = format!(
            r#"printf '#!/bin/sh\nenv >"$RUNNER_TEMP/variables"\nexec "%s" "$@"\n' "$0" >kubectl-gitops && chmod +x kubectl-gitops &&
            tar -czf {ARCHIVE} kubectl-gitops && sha256sum {ARCHIVE}"#
        );
        let checksums =
            run(Command::new("sh").current_dir(runner.path("")).args(["-c", &pack]).arg(plugin().get_program()));
        let archive = std::fs::read(runner.path(ARCHIVE)).unwrap();
        let forge = Arc::new(Mutex::new(Forge { archive, checksums, ..Forge::default() }));
        let shared = forge.clone();
        let server = StandIn::start(move |asked| shared.lock().unwrap().answer(asked));
        Self { repository, runner, forge, server }
    }

    fn forge(&self) -> MutexGuard<'_, Forge> {
        self.forge.lock().unwrap()
    }

    fn commit(&self, name: &str) -> String {
        self.repository.git(&["rev-parse", name]).trim().into()
    }

    fn shell(&self, script: &str, variables: Value) -> Run {
        let tools = Path::new(tool("jq").get_program()).with_file_name("");
        let mut bash = Command::new("bash");
        bash.env_clear().env("PATH", format!("{}:/usr/bin:/bin", tools.display()));
        bash.env("RUNNER_TEMP", self.runner.path("")).env("TMPDIR", self.runner.path(""));
        bash.envs(variables.as_object().unwrap().iter().map(|(name, value)| (name, text(value))));
        let run = Run::of(bash.current_dir(self.repository.0.path("")).args(["-e", "-o", "pipefail", "-c", script]));
        assert!(!format!("{run:?}").contains(TOKEN), "{run:?}");
        run
    }

    fn action(&self, inputs: Value) -> Run {
        self.action_in(inputs, json!({}), "org/fleet")
    }

    /// Runs the step of action.yaml as a runner would.
    fn action_in(&self, inputs: Value, matrix: Value, head_repository: &str) -> Run {
        let action = yaml_documents(&manual::page(&format!("{ACTION}/action.yaml"))).remove(0);
        let declared = action["inputs"].as_object().unwrap();
        assert!(inputs.as_object().unwrap().keys().all(|name| declared.contains_key(name)));
        let defaults: Value = declared.iter().map(|(name, input)| (name, text(&input["default"]))).collect();
        let inputs = merged(defaults, merged(json!({"token": TOKEN, "filename": "cluster"}), inputs));
        let evaluate = |expression: &Value| match text(expression).as_str() {
            "${{ toJSON(inputs) }}" => inputs.to_string(),
            "${{ toJSON(matrix) }}" => matrix.to_string(),
            "${{ github.action_repository }}" => "org/tool".into(),
            other => panic!("{other} is new"),
        };
        let step = &action["runs"]["steps"][0];
        let of_the_step = step["env"].as_object().unwrap().iter().map(|(name, it)| (name, evaluate(it))).collect();

        let head = json!({"sha": self.commit("theirs"), "repo": {"full_name": head_repository}});
        let event = json!({"pull_request": {"number": 7, "head": head, "base": {"sha": self.commit("base")}}});
        self.runner.write("event", event.to_string()).write("summary", "").write("output", "");
        let of_the_runner = json!({
            "GITHUB_ACTION_PATH": root().join(ACTION), "GITHUB_API_URL": self.server.url, "GITHUB_REPOSITORY": "org/fleet",
            "GITHUB_SERVER_URL": "https://git.example", "GITHUB_RUN_ID": "1", "GITHUB_WORKFLOW": "plan", "GITHUB_JOB": "plan",
            "GITHUB_EVENT_PATH": self.runner.path("event"), "GITHUB_STEP_SUMMARY": self.runner.path("summary"),
            "GITHUB_OUTPUT": self.runner.path("output"), "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64",
        });
        self.shell(&text(&step["run"]), merged(of_the_runner, of_the_step))
    }

    fn gitlab_job(&self) -> Run {
        self.forge().has_a_user = true;
        let job = yaml_documents(&manual::block_with(PAGE, "yaml", "CI_PIPELINE_SOURCE")).remove(0)["plan"].take();
        let variables = json!({
            "RELEASE": format!("{}/download", self.server.url), "CI_API_V4_URL": self.server.url, "PLAN_TOKEN": TOKEN,
            "CI_PROJECT_DIR": self.repository.0.path(""), "CI_PROJECT_ID": "1", "CI_MERGE_REQUEST_IID": "7",
            "CI_JOB_NAME": "plan", "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": self.commit("base"),
        });
        self.shell(&text(&job["script"][0]), merged(job["variables"].clone(), variables))
    }

    fn left(&self, file: &str) -> String {
        std::fs::read_to_string(self.runner.path(file)).unwrap_or_default()
    }

    /// The line after the mark, of each comment.
    fn headlines(&self) -> Vec<String> {
        self.forge().comments.iter().map(|it| text(&it["body"]).lines().nth(1).unwrap_or_default().into()).collect()
    }

    #[track_caller]
    fn assert_only_comment(&self, start: &str) {
        assert!(matches!(&self.headlines()[..], [only] if only.starts_with(start)), "{:?}", self.headlines());
    }
}

fn a_change() -> PullRequest {
    PullRequest::to(&yaml(&[mapping("b")]))
}

const THE_CHANGE: &str = "### Plan: 1 grant, 1 revocation";
const FAILED: &str = "### The plan failed";

#[test]
fn the_manuals_workflow_passes_actionlint_with_the_actions_own_inputs() {
    let workflow = manual::block_with(PAGE, "yaml", "name: plan");
    let (before, rest) = workflow.split_once("OWNER/gitops-runtime").unwrap();
    let local = format!("{before}.{}", rest.replace(concat!("@v", env!("CARGO_PKG_VERSION")), ""));
    let repository = Repository::with(&[
        (".github/workflows/plan.yaml", local),
        (".github/actions/plan/action.yaml", manual::page(&format!("{ACTION}/action.yaml"))),
    ]);
    run(tool("actionlint").current_dir(repository.0.path("")));
}

#[rstest]
#[case::a_change(yaml(&[mapping("b")]), 1, THE_CHANGE)]
#[case::no_change(yaml(&[mapping("a")]) + "# reworded", 0, "### Plan: no change")]
#[case::a_refusal(yaml(&[mapping("a"), with_spec(mapping("b"), json!({"arn": "x"}))]), 2, "### Plan: 1 new refusal")]
#[case::an_error(yaml(&[mapping("a")]) + "- [", 2, FAILED)]
fn one_comment_is_kept_up_to_date_and_only_status_2_fails(
    #[case] manifest: String,
    #[case] status: i32,
    #[case] headline: &str,
    #[values(true, false)] on_github: bool,
) {
    let pull = PullRequest::to(&manifest);
    let job = || if on_github { pull.action(json!({})) } else { pull.gitlab_job() };
    job();
    let mark = text(&pull.forge().comments[0]["body"]).lines().next().unwrap().to_owned();
    pull.forge().comments[0]["body"] = format!("{mark}\nan earlier plan").into();
    let run = job();
    assert_eq!(run.code != 0, status == 2, "{run:?}");
    pull.assert_only_comment(headline);
    assert!(headline == FAILED || run.out.contains(headline), "{run:?}");
    if on_github {
        assert_eq!(pull.left("output"), format!("status={status}\n"));
        assert!(pull.left("summary").starts_with(headline));
        assert!(!pull.left("variables").contains(TOKEN));
    }
}

#[rstest]
fn a_strangers_copy_of_the_mark_is_left_alone(#[values("app", "person", "gitlab")] token: &str) {
    let pull = a_change();
    pull.forge().has_a_user = token == "person";
    let job = || if token == "gitlab" { pull.gitlab_job() } else { pull.action(json!({})) };
    job();
    let copy = text(&pull.forge().comments[0]["body"]).replace("### Plan", "copied").into();
    pull.forge().comments = vec![comment_by("stranger", 0, &copy)];
    [job(), job()].iter().for_each(|run| assert_eq!(run.code, 0, "{run:?}"));
    let starts: Vec<_> = pull.headlines().iter().map(|line| line[..6].to_owned()).collect();
    assert_eq!(starts, ["copied", "### Pl"]);
}

#[test]
fn each_job_of_a_matrix_and_each_name_has_its_own_comment_past_the_first_page() {
    let pull = a_change();
    pull.forge().comments = (0..100).map(|id| comment_by("stranger", id, &json!("thanks"))).collect();
    for _ in 0..2 {
        pull.action(json!({}));
        pull.action(json!({"name": "--> second"}));
        pull.action_in(json!({}), json!({"cluster": "prod"}), "org/fleet");
    }
    assert_eq!(pull.headlines()[100..].iter().map(|line| line.starts_with(THE_CHANGE)).collect::<Vec<_>>(), [true; 3]);
}

#[rstest]
#[case::swapped(|forge: &mut Forge| forge.archive.push(0))]
#[case::unlisted(|forge: &mut Forge| forge.checksums = forge.checksums.replace("linux", "darwin"))]
fn a_download_with_another_checksum_is_never_run(#[case] tamper: fn(&mut Forge)) {
    let pull = a_change();
    tamper(&mut pull.forge());
    assert_has(pull.action(json!({})).out, "does not have the checksum");
    pull.assert_only_comment(FAILED);
    pull.forge().comments.clear();
    assert_ne!(pull.gitlab_job().code, 0);
    pull.assert_only_comment(FAILED);
    assert_eq!(pull.left("variables"), "");
}

#[test]
fn a_pinned_checksum_must_match_too() {
    let pull = a_change();
    let right = pull.forge().checksums[..64].to_uppercase();
    assert_eq!(pull.action(json!({"checksum": format!(" {right}\n")})).code, 0);
    let run = pull.action(json!({"checksum": "0".repeat(64)}));
    assert_has(&run.out, "not that of the input checksum");
    assert_eq!(run.code, 1);
    pull.assert_only_comment(FAILED);
}

#[rstest]
#[case(json!({"version": "9.9.9"}), "cannot read the release v9.9.9 of org/tool")]
#[case(json!({"version": "1/../../x"}), "the input version")]
#[case(json!({"repository": "../x"}), "the input repository")]
#[case(json!({"prune": "sure"}), "true or false")]
#[case(json!({"filename": "--help"}), "--help")]
#[case(json!({"filename": "$(touch ran); `touch ran` *"}), "$(touch ran); `touch ran` *")]
#[case(json!({"fail-on": "new-admin --base x"}), "invalid value 'new-admin --base x'")]
#[case(json!({"kubeconfig": "absent"}), "cannot use the kubeconfig absent")]
fn a_bad_input_stays_text_and_is_named(#[case] inputs: Value, #[case] complaint: &str) {
    let pull = a_change();
    let run = pull.action(inputs);
    let (_, muted) = run.out.split_once("::stop-commands::").unwrap();
    let (resume, muted) = muted.split_once('\n').unwrap();
    assert_has(muted.strip_suffix(&format!("::{resume}::\n")).unwrap(), complaint);
    assert_eq!(run.code, 1);
    pull.assert_only_comment(FAILED);
    assert!(!pull.repository.0.path("ran").exists());
}

#[test]
fn each_line_of_an_input_is_a_value_of_its_flag() {
    let pull = a_change();
    pull.repository
        .write("more of it/c.yaml", yaml(&[with_groups("c", ADMIN)]))
        .write("more of it/d.yaml", yaml(&[mapping("d")]));
    let inputs = json!({"filename": "cluster\r\n\r\n  more of it \r\n", "exclude": "*/d.yaml", "version": concat!("v", env!("CARGO_PKG_VERSION"))});
    assert_eq!(pull.action(inputs.clone()).code, 0);
    pull.assert_only_comment("### Plan: 2 grants, 1 revocation");
    assert_eq!(pull.action(merged(inputs, json!({"fail-on": "new-admin"}))).code, 1);
    assert_has(pull.left("summary"), "fails the check");
}

#[test]
fn the_base_is_the_pull_requests_however_it_is_checked_out_or_else_the_plan_fails() {
    let pull = a_change();
    pull.repository.git(&["checkout", "--quiet", "theirs"]);
    pull.repository.write("README.md", "a later commit that changes no access").commit();
    assert_eq!(pull.action(json!({})).code, 0);
    pull.assert_only_comment(THE_CHANGE);

    // As under pull_request_target.
    pull.repository.git(&["checkout", "--quiet", "base"]);
    assert_has(pull.action(json!({})).out, "fetch-depth: 2");
    pull.assert_only_comment(FAILED);
    pull.action(json!({"base-ref": "HEAD^"}));
    pull.assert_only_comment("### Plan: 1 grant");
}

#[test]
fn a_token_that_cannot_comment_fails_the_job_unless_it_is_a_forks() {
    let pull = a_change();
    pull.forge().is_read_only = true;
    let own = pull.action(json!({}));
    assert_has(&own.err, "pull-requests: write");
    let forks = pull.action_in(json!({}), json!({}), "fork/fleet");
    assert_has(&forks.out, "::warning::");
    assert_eq!((own.code, forks.code), (2, 0));
    assert!(pull.left("summary").starts_with(THE_CHANGE));
}
