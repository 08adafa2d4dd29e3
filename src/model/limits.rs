//! Bounds what the objects of one of our kinds can cost. An object past a limit is *cut*: the cache keeps its
//! name, its status and why it is refused, and none of its spec.

use std::rc::Rc;

use super::{Meta, Note, Object, Quota, Reason, Total};

const TOTAL_BYTES: usize = 6 << 20;
const LARGEST_METADATA: usize = 16 << 10;
/// A cut object keeps this many of its labels, of its annotations and of its owners, if they are short.
const MOST_KEPT: usize = 8;
const LONGEST_KEPT: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Size {
    /// Of a spec that is kept.
    Spec(usize),
    /// Of an object that was cut for lack of room, as it was whole.
    Cut(usize),
    /// It is refused however much room there is.
    Refused,
}

/// A body whose spec can be left out.
pub trait Limited: Sized {
    fn size(&self) -> Size;
    /// A body that has no spec keeps its own refusal.
    fn without_spec(&self, size: Size, refusal: Note) -> Self;
}

pub struct Limits<B> {
    pub total: Total,
    size: fn(&B) -> Size,
    without_spec: fn(&B, Size, Note) -> B,
}

impl<B> Clone for Limits<B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for Limits<B> {}

impl<B: Limited> Limits<B> {
    pub const fn of(objects: usize) -> Self {
        Self { total: Total { objects, bytes: TOTAL_BYTES }, size: B::size, without_spec: B::without_spec }
    }
}

impl<B> Limits<B> {
    /// The objects as a cache would hold them.
    pub fn apply(self, objects: impl IntoIterator<Item = Rc<Object<B>>>) -> Vec<Rc<Object<B>>> {
        let objects = Vec::from_iter(objects);
        let mut quota = Quota::new(self.total);
        for object in &objects {
            quota.replace(None, self.size(object).map(|size| (&object.meta, size)));
        }
        let kept = |object: Rc<Object<B>>| if quota.admits(&object.meta) { object } else { self.cut(&object).into() };
        objects.into_iter().map(kept).collect()
    }

    /// What it counts towards the total. None if it is refused anyway.
    pub fn size(&self, object: &Object<B>) -> Option<usize> {
        let metadata = metadata_size(&object.meta);
        match (self.size)(&object.body) {
            Size::Spec(spec) if metadata <= LARGEST_METADATA => Some(spec + metadata),
            Size::Cut(whole) => Some(whole),
            Size::Spec(_) | Size::Refused => None,
        }
    }

    pub fn lacks_spec(&self, object: &Object<B>) -> bool {
        !matches!((self.size)(&object.body), Size::Spec(_))
    }

    /// For an object that has no [`Self::size`], or that the total has no room for.
    pub fn cut(&self, object: &Object<B>) -> Object<B> {
        let size = self.size(object);
        let message = match size {
            None => format!(
                "its finalizers, its owners, and the labels and annotations that the operator reads have more than \
                 {} KiB together, which is the limit: shorten them",
                LARGEST_METADATA >> 10
            ),
            Some(_) => format!(
                "there is no room for it, since the operator takes at most {} objects of one kind and {} MiB of \
                 them, the oldest first: delete or shorten some",
                self.total.objects,
                self.total.bytes >> 20
            ),
        };
        let body = (self.without_spec)(
            &object.body,
            size.map_or(Size::Refused, Size::Cut),
            Note::new(Reason::OverLimit, message),
        );
        Object { meta: shortened(&object.meta), body }
    }
}

fn metadata_size(meta: &Meta) -> usize {
    let marks = meta.labels.iter().chain(&meta.annotations).map(mark_size);
    let owners = meta.owner_references.iter().map(|owner| owner.size());
    marks.chain(owners).chain(meta.finalizers.iter().map(String::len)).sum()
}

/// With what two strings take beside their text.
fn mark_size((key, value): &(String, String)) -> usize {
    key.len() + value.len() + 2 * size_of::<String>()
}

fn shortened(meta: &Meta) -> Meta {
    Meta {
        labels: first_short(&meta.labels, mark_size),
        annotations: first_short(&meta.annotations, mark_size),
        owner_references: first_short(&meta.owner_references, |owner| owner.size()),
        finalizers: Box::default(),
        ..meta.clone()
    }
}

fn first_short<T: Clone>(items: &[T], size: impl Fn(&T) -> usize) -> Box<[T]> {
    items.iter().filter(|item| size(item) <= LONGEST_KEPT).take(MOST_KEPT).cloned().collect()
}
