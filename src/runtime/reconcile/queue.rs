//! The jobs of one controller, and what each of them last read.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::time::Instant;

use super::schedule::{Cause, Schedule};
use crate::model::{Body, Key, fingerprint};
use crate::runtime::cache::Cache;
use crate::runtime::wake::Wake;

/// Something that a job can read from a cache.
#[derive(Hash)]
pub(super) enum Read<'a> {
    Object(&'a str),
    Group(&'a str),
}

#[derive(Clone)]
pub struct Queue(Rc<Inner>);

struct Inner {
    schedule: RefCell<Schedule>,
    reads: RefCell<Reads>,
    wake: Wake,
}

/// Reads are kept as fingerprints. Two that collide cost a run that finds nothing to do.
#[derive(Default)]
struct Reads {
    by_job: HashMap<Key, Vec<u64>>,
    readers: BTreeSet<(u64, Key)>,
    followed_caches: HashSet<usize>,
}

impl Queue {
    pub(super) fn new(wake: &Wake) -> Self {
        Self(Rc::new(Inner { schedule: RefCell::default(), reads: RefCell::default(), wake: wake.clone() }))
    }

    /// Runs the job `key`, once any pause after a failure is over.
    pub fn add(&self, key: &Key) {
        self.add_for(key, Cause::Change);
    }

    /// Runs the job `key` at once, even if it has been failing.
    pub fn add_now(&self, key: &Key) {
        self.add_for(key, Cause::Edit);
    }

    /// The job `key` will never wait for another. It counts as reading every cache.
    pub fn make_urgent(&self, key: &Key) {
        self.schedule().urgent = Some(key.clone());
    }

    fn add_for(&self, key: &Key, cause: Cause) {
        self.schedule().add(key, cause, Instant::now());
        self.0.wake.set();
    }

    pub(super) fn schedule(&self) -> std::cell::RefMut<'_, Schedule> {
        self.0.schedule.borrow_mut()
    }

    /// Runs `job` again when `read` changes.
    pub(super) fn note_read<B: Body>(&self, job: &Key, cache: &Cache<B>, read: &Read) {
        let read = fingerprint((cache.id(), read));
        let is_new_cache = self.0.reads.borrow_mut().followed_caches.insert(cache.id());
        if is_new_cache {
            self.follow(cache);
        }
        let mut reads = self.0.reads.borrow_mut();
        if reads.readers.insert((read, job.clone())) {
            reads.by_job.entry(job.clone()).or_default().push(read);
        }
    }

    pub(super) fn forget_reads(&self, job: &Key) {
        let mut reads = self.0.reads.borrow_mut();
        for read in reads.by_job.remove(job).unwrap_or_default() {
            reads.readers.remove(&(read, job.clone()));
        }
    }

    pub(super) fn add_all_readers(&self) {
        let urgent = self.schedule().urgent.clone();
        self.0.reads.borrow().by_job.keys().chain(&urgent).for_each(|job| self.add(job));
    }

    fn follow<B: Body>(&self, cache: &Cache<B>) {
        let queue = self.clone();
        let id = cache.id();
        let grouping = cache.grouping();
        cache.on_change(move |change| {
            let groups = change.both().filter_map(|object| Some(Read::Group(grouping?(object))));
            for read in groups.chain([Read::Object(change.key)]) {
                queue.add_readers(fingerprint((id, &read)));
            }
        });
    }

    fn add_readers(&self, read: u64) {
        let reads = self.0.reads.borrow();
        let readers = reads.readers.range((read, Key::from(""))..).take_while(|(other, _)| *other == read);
        readers.for_each(|(_, job)| self.add(job));
    }
}
