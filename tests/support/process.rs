//! The pinned tools, loopback ports, and processes that stop when they are dropped.

use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// A program from one of the sets of `ci/tools`, which is run if need be.
pub fn tool_from(set: &'static str, name: &str) -> Command {
    static INSTALLED: Mutex<Vec<&str>> = Mutex::new(Vec::new());
    let mut installed = INSTALLED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    if !installed.contains(&set) {
        run(Command::new(root().join("ci/tools")).arg(set));
        installed.push(set);
    }
    let mut command = Command::new(root().join(".tools").join(set).join("bin").join(name));
    command.env("KUBECONFIG", root().join(".state/no-cluster")).current_dir(root());
    if !super::IS_BENCHMARK {
        // The tools are Go programs. Collecting garbage less often saves Helm a third of its CPU.
        command.env("GOGC", "400").env("GOMEMLIMIT", "1GiB");
    }
    command
}

pub fn tool(name: &str) -> Command {
    tool_from("main", name)
}

/// Its output, or what it complained of.
pub fn attempt(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|e| panic!("cannot run {command:?}: {e}"));
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(out) } else { Err(err + &out) }
}

#[track_caller]
pub fn run(command: &mut Command) -> String {
    attempt(command).unwrap_or_else(|error| panic!("{command:?} failed:\n{error}"))
}

/// Below the ephemeral range, where no outgoing connection can take it first.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let next = || (10_000 + (std::process::id() * 997 + NEXT.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
    std::iter::repeat_with(next).find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        let child = command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn();
        Self { child: child.unwrap_or_else(|e| panic!("cannot start {command:?}: {e}")), log }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into()
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", "kill -s \"$0\" \"$1\"", name, &self.id().to_string()]));
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        super::eventually("the process to exit", || self.exited()).code()
    }

    /// A line of /proc/PID/status, such as VmHWM, in MiB.
    pub fn memory(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let shown = if self.log.to_string_lossy().contains("operator") { 40 } else { 4 };
            eprintln!("--- {}\n{}", self.log.display(), lines[lines.len().saturating_sub(shown)..].join("\n"));
        }
    }
}
