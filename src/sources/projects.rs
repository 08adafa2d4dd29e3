//! A source has two projects.

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Projects<T> {
    pub team: T,
    /// The parent Application's.
    pub restricted: T,
}

impl<T> Projects<T> {
    /// The team's first, which is the order of writing.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        [&self.team, &self.restricted].into_iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        [&mut self.team, &mut self.restricted].into_iter()
    }

    pub fn map<U>(&self, convert: impl Fn(&T) -> U) -> Projects<U> {
        Projects { team: convert(&self.team), restricted: convert(&self.restricted) }
    }
}
