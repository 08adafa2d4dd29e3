//! Flags, exec plugins and odd kubeconfigs. kubectl is the judge of each.

use std::path::Path;

use super::*;
use crate::support::pki::Authority;
use crate::support::rbac::*;
use crate::support::relay::Relay;
use crate::support::stand_in::*;

const SECRET: &str = "do-not-show";
const V1: &str = "client.authentication.k8s.io/v1";
const BETA: &str = "client.authentication.k8s.io/v1beta1";
/// No flag shortens it.
const SERVERS_TOKEN_CACHE: std::time::Duration = std::time::Duration::from_secs(11);

struct Judge {
    cluster: Cluster,
}

impl Judge {
    fn start() -> Self {
        let cluster = Cluster::start();
        cluster.namespace(helm::NAMESPACE);
        cluster.create(rbac_role("", "boss", &[rule("impersonate", "*", "users,groups,uids")]));
        cluster.create(binding("", "boss", "boss", &["User/boss"]));
        Self { cluster }
    }

    fn certificate(&self, name: &str) -> Value {
        let pair = self.cluster.authority.issue(name, 3600);
        json!({"client-certificate": self.cluster.write("crt", pair.certificate), "client-key": self.cluster.write("key", pair.key)})
    }

    fn file(&self, user: Value) -> PathBuf {
        self.cluster.write("kubeconfig", kubeconfig(self.cluster.address(), user, ""))
    }

    /// Nobody here may read aws-auth, so the server's refusal says whom it took each program for.
    fn both(&self, file: &Path, flags: &[&str]) -> [Run; 2] {
        let mut kubectl = tool("kubectl");
        kubectl.env_clear().args(["get", "--raw", "/api/v1/namespaces/kube-system/configmaps/aws-auth"]);
        let mut ours = plugin();
        ours.arg("import");
        [kubectl, ours].map(|mut it| Run::of(it.current_dir(&self.cluster.folder).env("KUBECONFIG", file).args(flags)))
    }

    #[track_caller]
    fn assert_both_are(&self, name: &str, file: &Path, flags: &[&str]) {
        self.both(file, flags).iter().for_each(|run| assert_has(&run.err, &format!("{name}\" cannot get resource")));
    }

    /// Returns our message.
    #[track_caller]
    fn assert_both_fail(&self, file: &Path, flags: &[&str], part: &str) -> String {
        let [kubectl, ours] = self.both(file, flags);
        assert!(kubectl.code != 0 && !kubectl.err.contains("cannot get resource"), "{kubectl:?}");
        ours.expect_error(part);
        assert!(!ours.err.contains(SECRET), "{ours:?}");
        ours.err
    }
}

#[test]
fn flags_take_the_place_of_the_kubeconfigs_settings() {
    let judge = Judge::start();
    let cluster = &judge.cluster;
    let [first, second] = ["first", "second"].map(|name| cluster.token(name));
    let closed = format!("https://127.0.0.1:{}", free_port());
    let mut config = kubeconfig(cluster.address(), first.clone(), "");
    config["users"].as_array_mut().unwrap().push(json!({"name": "second", "user": second}));
    let elsewhere = merged(cluster.address(), json!({"server": closed, "tls-server-name": "elsewhere.test"}));
    config["clusters"].as_array_mut().unwrap().push(json!({"name": "elsewhere", "cluster": elsewhere}));
    let (file, absent) = (cluster.write("two", &config), cluster.file("absent"));
    let (url, token) = (cluster.url.as_str(), &text(&second["token"]));
    let ca = cluster.write("ca", cluster.authority.pem()).file_name().unwrap().to_str().unwrap().to_owned();
    let boss = judge.certificate("boss");
    let as_boss = [
        "--client-certificate",
        boss["client-certificate"].as_str().unwrap(),
        "--client-key",
        boss["client-key"].as_str().unwrap(),
    ];

    judge.assert_both_are(":first", &file, &["--context=", "--token=", "--request-timeout=0"]);
    judge.assert_both_are(":second", &file, &["--user=test", "--user=second"]);
    judge.assert_both_are(":second", &file, &["--token", token]);
    judge.assert_both_are(":first", &file, &["--cluster=elsewhere", "-s", url]);
    judge.assert_both_are("boss", &file, &as_boss);
    judge.assert_both_are(":second", &absent, &["--server", url, "--token", token, "--certificate-authority", &ca]);
    judge.assert_both_are(":second", &absent, &["--server", url, "--token", token, "--insecure-skip-tls-verify"]);
    let no_context = cluster.write("no-context", merged(config, json!({"current-context": ""})));
    judge.assert_both_are(":second", &no_context, &["--cluster=test", "--user=second"]);
    let untrusting = cluster.write(
        "untrusting",
        kubeconfig(
            json!({"server": url, "certificate-authority": cluster.write("other", Authority::new().pem())}),
            first.clone(),
            "",
        ),
    );
    judge.assert_both_are(":first", &untrusting, &["--certificate-authority", &ca]);
    judge.assert_both_are(":first", &untrusting, &["--insecure-skip-tls-verify=true"]);

    let of_the_boss = judge.file(boss.clone());
    until("the binding", || judge.both(&of_the_boss, &["--as=guest"])[0].err.contains("guest\" cannot get"));
    judge.assert_both_are("guest", &of_the_boss, &["--as=guest", "--as-uid=1", "--as-group=a"]);
    judge.assert_both_are("zoë", &of_the_boss, &["--as=zoë", "--as-group=büro"]);
    cluster.create(aws_auth(json!({"mapRoles": NODE_ENTRY})));
    let as_admin = judge.both(&of_the_boss, &["--as=guest", "--as-group=system:masters", "--as-group=b"]);
    assert_eq!(as_admin.map(|run| run.code), [0, 0]);

    let around_the_command = ["--as-group=system:masters", "import", "--as-group=b", "--as=guest"];
    assert_eq!(Run::of(plugin().env("KUBECONFIG", &of_the_boss).args(around_the_command)).code, 0);

    judge.assert_both_fail(&file, &["--as=guest"], "cannot impersonate");
    judge.assert_both_fail(&of_the_boss, &["--as-group=a"], "add --as");
    judge.assert_both_fail(&file, &["--user=third"], "\"third\", is not among its users");
    judge.assert_both_fail(&file, &["--cluster=third"], "\"third\", is not among its clusters");
    judge.assert_both_fail(&file, &["--cluster=elsewhere"], &closed);
    judge.assert_both_fail(&file, &["--tls-server-name=other.test"], "tls-server-name");
    judge.assert_both_fail(&file, &["--token", SECRET], "401");
    judge.assert_both_fail(&file, &["--certificate-authority", &ca, "--insecure-skip-tls-verify"], "give either");
    judge.assert_both_fail(&untrusting, &["--insecure-skip-tls-verify=false"], "the CA that signed");

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = format!("--server=https://{}", silent.local_addr().unwrap());
    judge.assert_both_fail(&file, &[&silent, "--request-timeout=200ms"], "no answer in 200ms");
}

#[test]
fn an_odd_entry_does_no_harm() {
    let judge = Judge::start();
    let user = judge.cluster.token("first");
    let plain = serde_saphyr::to_string(&kubeconfig(judge.cluster.address(), user.clone(), "")).unwrap();
    let written = judge.cluster.write("written", &plain);
    let by_kubectl = [
        "set-context empty",
        "set-context no-cluster --user=nobody",
        "set-context test --namespace=Not_A_Name",
        "set-cluster no",
        "set-credentials 123",
        "set-credentials bare --exec-command=absent --exec-env=EMPTY=",
        "set-credentials provider --auth-provider=oidc",
    ];
    for line in by_kubectl {
        run(tool("kubectl").env("KUBECONFIG", &written).arg("config").args(line.split(' ')));
    }
    judge.assert_both_are(":first", &written, &[]);

    let odd = [
        (
            "users",
            json!({"name": "odd", "user": {"exec": {"command": "x", "interactiveMode": "", "provideClusterInfo": null}}}),
        ),
        (
            "users",
            json!({"name": "odd", "user": {"exec": {"env": [{"name": "A", "value": null}]}, "auth-provider": {}}}),
        ),
        ("users", json!({"user": null})),
        ("contexts", json!({"name": "odd", "context": {"user": "test"}})),
        ("clusters", json!({"name": "odd", "cluster": {"extensions": [{"name": "x"}]}})),
        ("clusters", Value::Null),
    ];
    for (list, entry) in odd {
        let mut config = kubeconfig(judge.cluster.address(), user.clone(), "");
        config[list].as_array_mut().unwrap().insert(0, entry);
        judge.assert_both_are(":first", &judge.cluster.write("odd", config), &[]);
    }
    for text in [format!("current-context: gone\n{plain}"), format!("\u{feff}{}", plain.replace('\n', "\r\n"))] {
        judge.assert_both_are(":first", &judge.cluster.write("odd", text), &[]);
    }

    let odd_but_used = merged(user, json!({"tokenFile": "absent", "extensions": [{"name": "x"}]}));
    let with_a_query = json!({"server": format!("{}/?token={SECRET}", judge.cluster.url)});
    let config = kubeconfig(merged(judge.cluster.address(), with_a_query), odd_but_used, "");
    let file = judge.cluster.write("odd", config);
    judge.assert_both_are(":first", &file, &[]);
    assert!(!judge.both(&file, &[])[1].err.contains(SECRET));

    let wrong_type = judge.file(json!({"token": [SECRET]}));
    judge.assert_both_fail(&wrong_type, &[], "the user \"test\" has a wrong value in token");
    judge.assert_both_fail(
        &judge.cluster.write("open", format!("a: b\ntoken: \"{SECRET}")),
        &[],
        "line 2 is not valid",
    );
}

/// Notes each run, with what it was told, and then runs `script`.
struct ExecPlugin {
    notes: PathBuf,
    exec: Value,
}

impl ExecPlugin {
    fn new(cluster: &Cluster, script: &str) -> Self {
        let notes = cluster.write("notes", "");
        let script = format!(r#"printf '%s\n' "$KUBERNETES_EXEC_INFO" >>"$NOTES"; {script}"#);
        let env = [json!({"name": "NOTES", "value": notes}), json!({"name": "PASSWORD", "value": SECRET})];
        Self {
            notes,
            exec: json!({"apiVersion": BETA, "command": "/bin/sh", "args": ["-c", script, SECRET], "env": env}),
        }
    }

    fn giving(cluster: &Cluster, status: Value) -> Self {
        Self::new(cluster, &print(status))
    }

    fn user(&self, fields: Value) -> Value {
        json!({"exec": merged(self.exec.clone(), fields)})
    }

    /// The `spec` of each run since the last call.
    fn take_runs(&self) -> Vec<Value> {
        let notes = std::fs::read_to_string(&self.notes).unwrap();
        std::fs::write(&self.notes, "").unwrap();
        notes
            .lines()
            .filter(|line| !line.is_empty())
            .map(|line| serde_json::from_str::<Value>(line).unwrap()["spec"].take())
            .collect()
    }
}

fn print(status: Value) -> String {
    format!("printf %s '{}'", json!({"apiVersion": BETA, "kind": "ExecCredential", "status": status}))
}

#[test]
fn an_exec_plugin_runs_once_and_is_told_what_kubectl_tells_it() {
    let judge = Judge::start();
    let cluster = &judge.cluster;
    let token = cluster.token("first");
    let expiring = |seconds| {
        let time = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds);
        merged(token.clone(), json!({"expirationTimestamp": time}))
    };
    let pair = cluster.authority.issue("holder", 3600);
    let certificate = json!({"clientCertificateData": pair.certificate, "clientKeyData": pair.key});
    for (status, name) in [(token.clone(), ":first"), (expiring(50), ":first"), (certificate, "holder")] {
        let exec = ExecPlugin::giving(cluster, status);
        judge.assert_both_are(name, &judge.file(exec.user(json!({}))), &[]);
        assert_eq!(exec.take_runs(), [json!({"interactive": false}), json!({"interactive": false})]);
    }
    // A laptop's clock may be ahead of the issuer's.
    let exec = ExecPlugin::giving(cluster, expiring(-600));
    assert_eq!(Run::of(plugin().env("KUBECONFIG", judge.file(exec.user(json!({})))).arg("access")).code, 2);
    assert_eq!(exec.take_runs().len(), 1);

    let exec = ExecPlugin::giving(cluster, token);
    judge.assert_both_are(":first", &judge.file(exec.user(json!({"provideClusterInfo": true}))), &[]);
    let told = exec.take_runs();
    assert_eq!([&told[0]["cluster"]["server"], &told[1]["cluster"]["server"]], [&json!(cluster.url); 2]);
    assert!(told[1]["cluster"]["certificate-authority-data"].is_string());

    let second = text(&cluster.token("second")["token"]);
    judge.assert_both_are(":second", &judge.file(exec.user(json!({}))), &["--token", &second]);
    judge.assert_both_are("boss", &judge.file(merged(exec.user(json!({})), judge.certificate("boss"))), &[]);
    assert_eq!(exec.take_runs().len(), 0);
}

#[test]
fn an_exec_plugin_may_prompt_only_at_a_terminal_and_never_gets_the_manifests() {
    let judge = Judge::start();
    let cluster = &judge.cluster;
    let token = cluster.token("reader");
    cluster.create(binding("", "reader", "cluster-admin", &["ServiceAccount/gitops-runtime/reader"]));
    let prompt = r#"case $KUBERNETES_EXEC_INFO in *'"interactive":true'*) echo Code? >&2; read -r code; [ "$code" = 123456 ] || exit 1;; esac"#;
    let exec = ExecPlugin::new(cluster, &format!("{prompt}; {}", print(token.clone())));
    let with_token = judge.file(token);
    until("the binding", || judge.both(&with_token, &[])[0].err.contains("NotFound"));
    let shell = |mode: &str, line: &str| {
        let mut shell = Command::new("sh");
        shell.env_clear().env("KUBECONFIG", judge.file(exec.user(json!({"interactiveMode": mode}))));
        shell.env("PLUGIN", plugin().get_program()).env("KUBECTL", tool("kubectl").get_program());
        let run =
            Run::of(shell.env("MANIFEST", mapping("a").to_string()).current_dir(&cluster.folder).args(["-c", line]));
        (run, exec.take_runs().iter().map(|spec| spec["interactive"] == true).collect::<Vec<_>>())
    };
    // script gives the command a terminal.
    let typing = |command: &str| format!("echo 123456 | script --quiet --return --command '{command}' /dev/null");
    for command in ["$KUBECTL get --raw /api", "$PLUGIN access"] {
        let (run, prompts) = shell("IfAvailable", &typing(command));
        assert_eq!((run.code, run.out.matches("Code?").count(), prompts), (0, 1, vec![true]), "{run:?}");
        assert_eq!(shell("Never", &typing(command)).1, [false]);
        let (run, prompts) = shell("Always", command);
        assert_has(run.err, "standard input is not a terminal");
        assert!(prompts.is_empty());
    }
    let (run, prompts) = shell("IfAvailable", r#"echo "$MANIFEST" | $PLUGIN plan --output json --filename -"#);
    run.expect(1, &["grant a"]);
    assert_eq!(prompts, [false]);
}

#[test]
fn an_exec_plugin_that_fails_is_named_with_its_own_words_and_none_of_its_secrets() {
    let judge = Judge::start();
    let cluster = &judge.cluster;
    let failing = ExecPlugin::new(cluster, &format!("echo {SECRET}; echo Your SSO session has ended >&2; exit 3"));
    for mode in ["Never", "IfAvailable"] {
        let file = judge.file(failing.user(json!({"interactiveMode": mode})));
        let said = judge.assert_both_fail(&file, &[], "exec plugin /bin/sh failed (exit status: 3)");
        assert_eq!(said.matches("Your SSO session has ended").count(), 1);
    }
    let giving = |status| ExecPlugin::giving(cluster, status).user(json!({}));
    let cases = [
        (failing.user(json!({"command": "absent-helper"})), "absent-helper was not found"),
        (failing.user(json!({"command": "absent-helper", "installHint": "Ask\nfor it."})), "Ask for it."),
        (failing.user(json!({"command": "/"})), "/ cannot be started"),
        (failing.user(json!({"apiVersion": "client.authentication.k8s.io/v1alpha1"})), "needs the apiVersion"),
        (ExecPlugin::new(cluster, &format!("echo {SECRET}")).user(json!({})), "other than an ExecCredential"),
        (
            merged(giving(json!({"token": SECRET})), json!({"exec": {"apiVersion": V1, "interactiveMode": "Never"}})),
            "another apiVersion",
        ),
        (giving(json!({"token": format!("{SECRET}\n{SECRET}")})), "line break"),
        (giving(json!({})), "neither a token"),
        (giving(json!({"clientKeyData": SECRET})), "only one of"),
        (giving(json!({"token": SECRET})), "401"),
    ];
    for (user, part) in cases {
        judge.assert_both_fail(&judge.file(user), &[], part);
    }
}

#[test]
fn an_exec_plugin_runs_again_when_its_token_stops_working_and_not_when_it_never_did() {
    // As on EKS, the server asks a webhook. The token "brief" runs out during the first request that needs a right,
    // and "longer" during the first of discovery.
    let mut valid = vec!["fresh", "brief", "longer"];
    let cloud = StandIn::start(move |Asked { body, .. }| {
        let spec = &body["spec"];
        let user = spec["user"].as_str().unwrap_or_default();
        let runs_out = user == "brief" || (user == "longer" && spec["nonResourceAttributes"]["path"] == "/apis");
        if runs_out && valid.contains(&user) {
            std::thread::sleep(SERVERS_TOKEN_CACHE);
            valid.retain(|token| *token != user);
        }
        let status = match spec["token"].as_str() {
            Some(token) => json!({"authenticated": valid.contains(&token), "user": {"username": token}}),
            None => json!({"allowed": true}),
        };
        json_reply(200, merged(body, json!({"status": status})))
    });
    let webhook = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&webhook, kubeconfig(json!({"server": cloud.url}), json!({}), "").to_string()).unwrap();
    let [tokens, rights] = ["authentication-token", "authorization"]
        .map(|it| format!("--{it}-webhook-config-file={}", webhook.path().display()));
    let cluster = Cluster::start_with(&[
        &tokens,
        &rights,
        "--authorization-mode=Webhook",
        "--authentication-token-webhook-cache-ttl=0",
    ]);
    // So that the webhook is asked about discovery too.
    cluster.delete(&format!("/apis/{RBAC}/v1/clusterrolebindings/system:discovery"));
    let code_and_runs = |first: &str, later: &str| {
        let first = print(json!({"token": first}));
        let exec =
            ExecPlugin::new(&cluster, &format!(r#"if [ "$(wc -l <"$NOTES")" = 1 ]; then {first}; else {later}; fi"#));
        let file = cluster.write("kubeconfig", kubeconfig(cluster.address(), exec.user(json!({})), ""));
        let run = Run::of(plugin().env("KUBECONFIG", file).args(["who-can", "get", "widgets"]));
        (run.code, exec.take_runs().len())
    };
    let fresh = print(json!({"token": "fresh"}));
    assert_eq!(code_and_runs("brief", &fresh), (0, 2));
    assert_eq!(code_and_runs("wrong", &fresh), (2, 1));
    // Discovery goes on when a group does not answer, but the user is not asked again for each.
    assert_eq!(code_and_runs("longer", "exit 1").1, 2);
}

#[test]
fn a_dot_in_no_proxy_exempts_only_subdomains() {
    let judge = Judge::start();
    let cluster = &judge.cluster;
    let relay = Relay::to(cluster.port);
    let address = json!({"server": format!("https://example.test:{}", cluster.port), "tls-server-name": "127.0.0.1"});
    let file = cluster.write("named", kubeconfig(merged(cluster.address(), address), cluster.token("first"), ""));
    let mut kubectl = tool("kubectl");
    kubectl.env_clear().args(["get", "--raw", "/api/v1/configmaps"]);
    let mut ours = plugin();
    ours.arg("import");
    for mut program in [kubectl, ours] {
        program
            .env("HTTPS_PROXY", format!("http://127.0.0.1:{}", relay.port))
            .env("NO_PROXY", ".example.test,*.example.test");
        assert_has(Run::of(program.env("KUBECONFIG", &file)).err, ":first\" cannot");
    }
}
