//! Starting an API server costs more CPU than most tests do, so a test leaves its server to the next.
//!
//! Only one test has a server at a time. In between, etcd is put back to what it held after the start.

use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use super::etcd::Contents;
use super::server::Server;
use super::*;

/// After a test that left more, the server is large and slow, and a new one costs less.
const MOST_KEYS: usize = 1000;

static IDLE: Mutex<Vec<Idle>> = Mutex::new(Vec::new());

/// What a server held and served before its first test.
pub struct Pristine {
    contents: Contents,
    revision: u64,
    groups: Vec<String>,
}

struct Idle {
    _reaper: Reaper,
    server: Server,
    pristine: Pristine,
}

/// A server that no test is using, with nothing in it but its own first objects.
pub fn take(set: &'static str) -> (Server, Pristine) {
    let idle = IDLE.lock().unwrap().pop();
    match idle {
        Some(Idle { server, pristine, .. }) => {
            wipe(&server, &pristine);
            (server, pristine)
        }
        None => {
            let server = Server::start(set, &[]);
            let (contents, revision) = server.etcd.contents();
            let pristine = Pristine { contents, revision, groups: served_groups(&server.admin) };
            (server, pristine)
        }
    }
}

pub fn give_back(server: Server, pristine: Pristine) {
    if server.etcd.count() <= MOST_KEYS {
        let idle = Idle { _reaper: Reaper::of(&server), server, pristine };
        IDLE.lock().unwrap().push(idle);
    }
}

/// Returns once the server's own caches have followed, too.
pub fn wipe(server: &Server, pristine: &Pristine) {
    let revert = || server.etcd.revert(&pristine.contents, pristine.revision);
    revert();
    await_admission(&server.admin);
    becomes(|| served_groups(&server.admin), pristine.groups.as_slice());
    // This removes the policy above, and whatever was still being written the first time.
    revert();
    std::fs::write(server.audit_log(), "").unwrap();
}

fn served_groups(admin: &Kube) -> Vec<String> {
    items(&admin.get("/apis")["groups"]).iter().map(|group| text(&group["name"])).collect()
}

/// The server reloads admission policies only once a second, which makes them the last thing to
/// follow etcd. When a new policy is in force, the deleted ones no longer are.
fn await_admission(admin: &Kube) {
    admin.refuse_config_map(&format!("wiped-{}", fastrand::u64(..)));
}

/// Nothing drops an idle server when the tests end. This shell waits for its input to close, which
/// happens then, and stops the server and removes its folder.
struct Reaper(Child);

impl Reaper {
    fn of(server: &Server) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"trap '' INT TERM; read -r _; kill -s KILL "$@"; rm -rf "$0""#]).arg(server.folder.path());
        shell.args(server.process_ids().map(|id| id.to_string()));
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
