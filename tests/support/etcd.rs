//! A lone etcd on loopback, and direct access to its keys.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::*;

use super::*;

/// etcd's default limit on the operations of one transaction.
const OPERATIONS_PER_TRANSACTION: usize = 128;

pub struct Etcd {
    process: Option<Process>,
    command: Command,
    pub url: String,
    peer_url: String,
    folder: PathBuf,
}

/// Each key with its value, both in base64, as etcd's JSON API gives and takes them.
pub type Contents = BTreeMap<String, String>;

impl Etcd {
    pub fn start(folder: &Path) -> Self {
        let [url, peer_url] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut command = tool("etcd");
        command.arg("--data-dir").arg(folder.join("etcd")).arg("--unsafe-no-fsync");
        // A lone member otherwise waits about a second to elect itself.
        command.args(["--heartbeat-interval=20", "--election-timeout=100"]);
        command.arg(format!("--initial-cluster=default={peer_url}"));
        command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
        command.args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url]);
        let mut etcd = Self { process: None, command, url, peer_url, folder: folder.into() };
        etcd.spawn();
        etcd
    }

    fn spawn(&mut self) {
        self.process = Some(Process::spawn(&mut self.command, self.folder.join("etcd.log")));
        // An API server that comes too early backs off for a second.
        until("etcd", || self.try_call("range", json!({"key": BASE64_STANDARD.encode("/")})).is_ok());
    }

    pub fn id(&self) -> Option<u32> {
        self.process.as_ref().map(Process::id)
    }

    pub fn save(&self, snapshot: &Path) {
        run(tool("etcdctl").args(["--endpoints", &self.url, "snapshot", "save"]).arg(snapshot));
    }

    pub fn restart_from(&mut self, snapshot: &Path) {
        self.process = None;
        let data = self.folder.join("etcd");
        std::fs::remove_dir_all(&data).unwrap();
        let mut restore = tool("etcdctl");
        restore.args(["snapshot", "restore"]).arg(snapshot).arg("--data-dir").arg(data);
        restore.arg(format!("--initial-cluster=default={}", self.peer_url));
        run(restore.args(["--initial-advertise-peer-urls", &self.peer_url]));
        self.spawn();
    }

    fn try_call(&self, method: &str, body: Value) -> Reply {
        let request = ureq::http::Request::post(format!("{}/v3/kv/{method}", self.url));
        send(&agent(Default::default()), request, &body.to_string())
    }

    /// Asks about everything that the API server has stored.
    fn range(&self, options: Value) -> Value {
        let [key, range_end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        self.try_call("range", merged(json!({"key": key, "range_end": range_end}), options)).json()
    }

    pub fn count(&self) -> usize {
        text(&self.range(json!({"count_only": true}))["count"]).parse().unwrap()
    }

    /// Everything, and the revision at which it was read.
    pub fn contents(&self) -> (Contents, u64) {
        let reply = self.range(json!({}));
        let contents = items(&reply["kvs"]).iter().map(|entry| (text(&entry["key"]), text(&entry["value"])));
        (contents.collect(), text(&reply["header"]["revision"]).parse().unwrap())
    }

    /// Undoes all that happened since `revision`, when etcd held `contents`. Watches see ordinary
    /// deletions and updates, and neither admission nor a finalizer can stand in the way.
    pub fn revert(&self, contents: &Contents, revision: u64) {
        let reply = self.range(json!({"keys_only": true}));
        let changed_at = |entry: &Value| text(&entry["mod_revision"]).parse::<u64>().unwrap();
        let present: BTreeMap<_, _> =
            items(&reply["kvs"]).iter().map(|it| (text(&it["key"]), changed_at(it))).collect();
        let added = present.keys().filter(|key| !contents.contains_key(*key));
        let changed = contents.iter().filter(|(key, _)| present.get(*key).is_none_or(|changed| *changed > revision));
        let deletions = added.map(|key| json!({"request_delete_range": {"key": key}}));
        let updates = changed.map(|(key, value)| json!({"request_put": {"key": key, "value": value}}));
        for operations in deletions.chain(updates).collect::<Vec<_>>().chunks(OPERATIONS_PER_TRANSACTION) {
            self.try_call("txn", json!({"success": operations})).json();
        }
    }
}
