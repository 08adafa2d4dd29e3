//! Argo CD's own controller and repository server, with a Git server for them to read.
//!
//! The controller has no flag to keep its metrics on loopback, so each test asks for a network of its own.

use std::path::PathBuf;
use std::process::Command;

use super::helm::{CHART, NAMESPACE};
use super::*;

/// The foreground form would wait for a garbage collector, which a bare API server lacks.
pub const CASCADE: &str = "resources-finalizer.argocd.argoproj.io/background";

pub struct Argo<'a> {
    cluster: &'a Cluster,
    repositories: PathBuf,
    pub git_port: u16,
    redis_port: u16,
    repo_port: u16,
    _processes: [Process; 4],
}

fn new_folder(cluster: &Cluster, name: &str) -> PathBuf {
    let path = cluster.file(name);
    std::fs::create_dir(&path).unwrap();
    path
}

fn component(cluster: &Cluster, name: &str, redis_port: u16) -> Command {
    let mut command = tool("argocd");
    command.env("ARGOCD_BINARY_NAME", name).env("KUBECONFIG", &cluster.kubeconfig);
    command.envs([("ARGOCD_FAKE_IN_CLUSTER", "true"), ("ARGOCD_GPG_ENABLED", "false")]);
    for name in
        ["TMPDIR", "ARGOCD_SSH_DATA_PATH", "ARGOCD_TLS_DATA_PATH", "ARGOCD_GNUPGHOME", "ARGOCD_PLUGINSOCKFILEPATH"]
    {
        command.env(name, new_folder(cluster, "data"));
    }
    command.env("ARGOCD_ASK_PASS_SOCK", cluster.file("sock")).arg(format!("--redis=127.0.0.1:{redis_port}"));
    command
}

/// Argo CD's own API, with no login.
pub struct ArgoApi {
    port: u16,
    _process: Process,
}

impl ArgoApi {
    pub fn post(&self, path: &str, body: Value) -> Reply {
        let request = ureq::http::Request::post(format!("http://127.0.0.1:{}/api/v1/{path}", self.port));
        send(&agent(Default::default()), request.header("content-type", "application/json"), &body.to_string())
    }
}

impl<'a> Argo<'a> {
    pub fn start(cluster: &'a Cluster) -> Self {
        cluster.namespace(NAMESPACE);
        cluster.install_argo_crds();
        let part = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}});
        cluster.create(object("v1", "ConfigMap", NAMESPACE, "argocd-cm", part.clone()));
        cluster.create(object(
            "v1",
            "Secret",
            NAMESPACE,
            "argocd-secret",
            merged(part, json!({"stringData": {"server.secretkey": "test"}})),
        ));
        let [redis_port, repo_port, git_port, unused] = [(); 4].map(|()| free_port());
        let repositories = new_folder(cluster, "repositories");
        let argo = |name| component(cluster, name, redis_port);
        let mut redis = tool("redis-server");
        redis.args(["--bind", "127.0.0.1", "--save", "", "--port", &redis_port.to_string()]);
        // Run directly, so that its process id is the daemon's and not a wrapper's.
        let mut git =
            Command::new(PathBuf::from(run(Command::new("git").arg("--exec-path")).trim()).join("git-daemon"));
        git.args([
            "--listen=127.0.0.1",
            "--export-all",
            &format!("--port={git_port}"),
            &format!("--base-path={}", repositories.display()),
        ]);
        let mut repo = argo("argocd-repo-server");
        // Argo CD ships with Helm 3.
        repo.env("PATH", format!("{}/.tools/helm3/bin:{}", root().display(), std::env::var("PATH").unwrap()));
        repo.args([
            "--address=127.0.0.1",
            "--metrics-address=127.0.0.1",
            &format!("--port={repo_port}"),
            &format!("--metrics-port={}", free_port()),
        ]);
        let mut controller = argo("argocd-application-controller");
        controller
            .args([format!("--repo-server=127.0.0.1:{repo_port}"), format!("--commit-server=127.0.0.1:{unused}")]);
        controller.args(["--application-namespaces=cf-*", &format!("--metrics-port={}", free_port())]);
        let spawn = |mut command| Process::spawn(&mut command, cluster.file("argo.log"));
        let [redis, git, repo] = [redis, git, repo].map(spawn);
        until("Argo CD's servers", || {
            [redis_port, git_port, repo_port]
                .iter()
                .all(|port| std::net::TcpStream::connect(("127.0.0.1", *port)).is_ok())
        });
        Self {
            cluster,
            repositories,
            git_port,
            redis_port,
            repo_port,
            _processes: [redis, git, repo, spawn(controller)],
        }
    }

    pub fn start_api(&self) -> ArgoApi {
        let port = free_port();
        let mut server = component(self.cluster, "argocd-server", self.redis_port);
        server.args(["--insecure", "--disable-auth", "--address=127.0.0.1", "--metrics-address=127.0.0.1"]);
        server.args([format!("--port={port}"), format!("--metrics-port={}", free_port())]);
        server.args([format!("--repo-server=127.0.0.1:{}", self.repo_port), "--application-namespaces=cf-*".into()]);
        let process = Process::spawn(&mut server, self.cluster.file("argo.log"));
        let health = || ureq::http::Request::get(format!("http://127.0.0.1:{port}/healthz"));
        until("Argo CD's API", || send(&agent(Default::default()), health(), "").is_ok());
        ArgoApi { port, _process: process }
    }

    /// Commits the objects to a folder of the team's repository, and returns an Argo CD source for it.
    pub fn commit(&self, folder: &str, objects: &[Value]) -> Value {
        self.commit_to("team", folder, objects)
    }

    pub fn commit_to(&self, name: &str, folder: &str, objects: &[Value]) -> Value {
        let repository = self.repositories.join(name);
        std::fs::create_dir_all(repository.join(folder)).unwrap();
        for object in objects {
            let file = format!("{}-{}.json", text(&object["kind"]), text(&object["metadata"]["name"]));
            std::fs::write(repository.join(folder).join(file), object.to_string()).unwrap();
        }
        for arguments in [&["init", "--quiet"][..], &["add", "."], &["commit", "--quiet", "--message", folder]] {
            let mut git = Command::new("git");
            git.env("GIT_CONFIG_GLOBAL", "/dev/null").args([
                "-c",
                "user.name=test",
                "-c",
                "user.email=test@example.invalid",
            ]);
            run(git.current_dir(&repository).args(arguments));
        }
        json!({"repoURL": format!("git://127.0.0.1:{}/{name}", self.git_port), "path": folder})
    }

    /// Commits the chart, and returns an Argo CD source for it.
    pub fn commit_chart(&self) -> Value {
        let repository = self.repositories.join("team");
        std::fs::create_dir_all(&repository).unwrap();
        run(Command::new("cp").arg("-R").arg(root().join(CHART)).arg(repository.join("chart")));
        self.commit("chart", &[])
    }

    /// Makes our server known to Argo CD a second time, as a cluster of this name.
    pub fn cluster_secret(&self, name: &str) -> Value {
        let admin = &yaml_documents(&std::fs::read_to_string(&self.cluster.kubeconfig).unwrap())[0]["users"][0]["user"];
        let tls = json!({"caData": self.cluster.address()["certificate-authority-data"]});
        let config = json!({"bearerToken": admin["token"], "tlsClientConfig": tls});
        let data = json!({"name": name, "server": self.cluster.url, "config": config.to_string()});
        let labels = json!({"argocd.argoproj.io/secret-type": "cluster"});
        object("v1", "Secret", NAMESPACE, name, json!({"metadata": {"labels": labels}, "stringData": data}))
    }

    pub fn refresh(&self, application: &str) {
        self.cluster.patch(application, annotated(json!({}), "argocd.argoproj.io/refresh", "hard"));
    }
}
