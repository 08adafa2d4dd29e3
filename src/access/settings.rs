//! The `identity.*` values.

use std::rc::Rc;

use super::decide::guard;
use super::entries;
use super::mapping::{AllowLists, Mapping};

#[derive(Clone, Default)]
pub struct Settings {
    /// None if the chart's mappings were not given, which is not the same as there being none.
    pub chart: Option<Vec<Rc<Mapping>>>,
    pub adopt: bool,
    pub dry_run: bool,
    pub allow: AllowLists,
    pub guard: guard::Settings,
    pub entries: entries::Settings,
}
