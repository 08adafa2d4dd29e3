//! What one text may cost: Go's limit on aliases, and our own limits on memory.

use super::mistake::Mistake;

/// More than fit into a ConfigMap, if each has a real ARN.
pub const MOST_ITEMS: usize = 25_000;
pub const MOST_DEPTH: usize = 100;
pub const MOST_VALUES_HELD: usize = 40_000;
const MOST_ALIASED_BYTES: usize = 2 << 20;
/// What a value counts for, beside its text.
const VALUE_BYTES: usize = 4;

/// The size of a value, with its aliases expanded.
#[derive(Clone, Copy, Default)]
pub struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

/// The counts when a value began.
pub struct Started(Size);

#[derive(Default)]
pub struct Budget {
    /// Of all that was read. Its depth is the deepest point within the innermost open value.
    total: Size,
    aliased: Size,
    depth: usize,
    /// The values in memory: those of the present item, and of earlier items that have anchors.
    pub values_held: usize,
    most_held: usize,
}

impl Budget {
    pub fn new(most_held: usize) -> Self {
        // Go counts the document as a value.
        Self { total: Size { values: 1, ..Size::default() }, most_held, ..Self::default() }
    }

    pub fn start_value(&mut self, offset: usize) -> Result<Started, Mistake> {
        let started = Started(self.total);
        self.depth += 1;
        self.total.depth = self.depth;
        self.total.values += 1;
        self.total.bytes += VALUE_BYTES;
        self.hold(1, offset)?;
        self.check(offset)?;
        Ok(started)
    }

    pub fn finish_value(&mut self, Started(before): Started) -> Size {
        self.depth -= 1;
        let size = Size {
            values: self.total.values - before.values,
            bytes: self.total.bytes - before.bytes,
            depth: self.total.depth - self.depth,
        };
        self.total.depth = self.total.depth.max(before.depth);
        size
    }

    pub fn add_text(&mut self, text: &str) {
        self.total.bytes += text.len();
    }

    /// Go does not count a merge key, nor the list after it.
    pub fn discount_value(&mut self) {
        self.total.values -= 1;
    }

    pub fn expand_alias(&mut self, size: Size, offset: usize) -> Result<(), Mistake> {
        for count in [&mut self.total, &mut self.aliased] {
            count.values += size.values;
            count.bytes += size.bytes;
        }
        self.total.depth = self.depth + size.depth - 1;
        self.check(offset)
    }

    pub fn hold(&mut self, values: usize, offset: usize) -> Result<(), Mistake> {
        self.values_held += values;
        if self.values_held > self.most_held {
            let cause = format!("one entry and the anchors before it have more than {} values", self.most_held);
            return Err(Mistake::our_limit(offset, cause));
        }
        Ok(())
    }

    fn check(&self, offset: usize) -> Result<(), Mistake> {
        let allowed = self.allowed_alias_share();
        let is_large = self.aliased.values > 100 && self.total.values > 1000;
        if is_large && self.aliased.values as f64 / self.total.values as f64 > allowed {
            let percent = (allowed * 100.0) as usize;
            return Err(Mistake::fatal(
                offset,
                format!("aliases make up more than the limit of {percent}% of its values"),
            ));
        }
        if self.aliased.bytes > MOST_ALIASED_BYTES {
            return Err(Mistake::our_limit(
                offset,
                format!("aliases expand to more than {} MiB", MOST_ALIASED_BYTES >> 20),
            ));
        }
        if self.total.depth > MOST_DEPTH {
            return Err(Mistake::our_limit(offset, format!("values are nested more than {MOST_DEPTH} deep")));
        }
        Ok(())
    }

    /// Go allows 99% up to 400,000 values, falling evenly to 10% at 4,000,000.
    fn allowed_alias_share(&self) -> f64 {
        let beyond = self.total.values.clamp(400_000, 4_000_000) - 400_000;
        0.99 - 0.89 * (beyond as f64 / 3_600_000.0)
    }
}
