//! Real etcd, kube-apiserver and Helm, and the operator as a process beside them.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part of this")]

pub mod argo;
pub mod cluster;
mod etcd;
pub mod helm;
pub mod kube;
pub mod manual;
pub mod network;
pub mod objects;
pub mod operator;
pub mod pki;
pub mod process;
pub mod proxy;
pub mod rbac;
pub mod relay;
mod reuse;
mod server;
pub mod stand_in;
pub mod strangers;
pub mod webhook;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub use cluster::*;
pub use kube::*;
pub use objects::*;
pub use operator::*;
pub use process::*;
pub use proxy::*;
pub use serde_json::{Value, json};
pub use strangers::*;

/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
/// The benchmark times some of its waits.
const LONGEST_PAUSE: Duration = Duration::from_millis(if IS_BENCHMARK { 30 } else { 250 });

/// The benchmark shares this module, and must measure servers as they normally run.
pub const IS_BENCHMARK: bool = matches!(env!("CARGO_CRATE_NAME").as_bytes(), b"bench");

/// Asks less often the longer it takes, so that waiting tests leave the CPU to the others.
fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let result = probe();
        if result.is_some() || started.elapsed() > PATIENCE {
            return result;
        }
        std::thread::sleep((started.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
    }
}

/// Waits until `probe` gives a value.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(value) = poll(probe) else { panic!("gave up waiting for {what}") };
    value
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Waits until `read` gives `expected`, and shows what it gave instead.
#[track_caller]
pub fn becomes<T: PartialEq<E> + Debug, E: Debug>(mut read: impl FnMut() -> T, expected: E) {
    if poll(|| (read() == expected).then_some(())).is_none() {
        assert_eq!(read(), expected);
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
}

/// `base` with `over` merged in, as Helm merges values.
pub fn merged(mut base: Value, over: Value) -> Value {
    match over {
        Value::Object(fields) if base.is_object() => {
            fields.into_iter().for_each(|(key, value)| base[&key] = merged(base[&key].take(), value));
            base
        }
        other => other,
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn yaml_documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple::<Value>(yaml).unwrap().into_iter().filter(Value::is_object).collect()
}

/// A file of `UPSTREAM_FIXTURES`. None means that the caller uses its stand-in.
pub fn upstream(path: &str) -> Option<String> {
    let folder = std::env::var("UPSTREAM_FIXTURES").ok().filter(|folder| !folder.is_empty())?;
    Some(
        std::fs::read_to_string(root().join(folder).join(path))
            .unwrap_or_else(|e| panic!("UPSTREAM_FIXTURES lacks {path}: {e}")),
    )
}

/// Runs `work` on each number, a few at a time.
pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        for first in 0..8 {
            let work = &work;
            scope.spawn(move || (first..count).step_by(8).for_each(work));
        }
    });
}
