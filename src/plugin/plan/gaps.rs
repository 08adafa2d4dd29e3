//! What a plan says of the inputs that were not evaluated. Only one that has changed can hide a change.

use std::collections::HashMap;

use crate::plugin::files::{Changed, Concern, Tree, Unread};
use crate::plugin::{Id, Manifest, Objects, without_repeats};

#[derive(Clone, Default)]
pub struct Gaps {
    /// They have changed, and may concern access.
    pub incomplete: Vec<String>,
    /// They have changed, and we cannot see what they make.
    pub unjudged: Vec<String>,
    /// How many others there are.
    pub unchanged: usize,
    pub notices: Vec<String>,
    pub warnings: Vec<String>,
}

impl Gaps {
    /// With no base, nothing says whether an input has changed. So all count as changed that may concern access.
    pub fn between(files: &Tree, base: Option<&Tree>) -> Result<Self, String> {
        let of_base = base.map_or(&[][..], |base| &base.unread);
        let mut changed = Changed::among(&files.unread, of_base).all;
        changed.retain(|input| base.is_some() || input.concern != Concern::Unjudged);
        let counts = |input: &&Unread| input.concern >= Concern::Unrelated;
        let unchanged = files.unread.iter().filter(counts).count() - changed.iter().copied().filter(counts).count();
        let mut gaps = Self { unchanged, ..Self::default() };
        let mut said = HashMap::new();
        for input in changed {
            match input.concern {
                Concern::Mistake => return Err(input.words()),
                Concern::Access => gaps.incomplete.push(input.words()),
                Concern::Unjudged => gaps.unjudged.push(input.words()),
                Concern::Unrelated => gaps.warnings.push(format!("{} is left out: {}", input.place, input.cause)),
                Concern::Unused => gaps.notices.push(input.words()),
                Concern::Origin if of_base.iter().any(|old| old.place.file.within == input.place.file.within) => {
                    gaps.unjudged.push(input.words())
                }
                Concern::Origin | Concern::Data => {}
            }
            said.entry(&input.place.file.within)
                .and_modify(|worst| *worst = input.concern.max(*worst))
                .or_insert(input.concern);
        }
        let gone = Changed::among(of_base, &files.unread).all;
        for input in gone
            .iter()
            .filter(|it| said.get(&it.place.file.within).is_none_or(|worst| *worst < it.concern.min(Concern::Access)))
        {
            match input.concern {
                Concern::Mistake | Concern::Access => {
                    gaps.incomplete.push(format!("before the change, {}", input.words()))
                }
                Concern::Unjudged => gaps.unjudged.push(format!("before the change, {}", input.words())),
                _ => {}
            }
        }
        gaps.incomplete.extend(files.printed.changes_left_out(base.map(|base| &base.printed)));
        [&mut gaps.incomplete, &mut gaps.unjudged].into_iter().for_each(without_repeats);
        Ok(gaps)
    }
}

/// The objects of `before` that the files lack, and that an input which was not evaluated may hold. It is an error if
/// that input would not make the plan incomplete.
pub fn hidden_objects<'a>(before: &'a Objects, files: &Tree, base: Option<&Tree>) -> Result<Vec<&'a Id>, String> {
    let changed = Changed::among(&files.unread, base.map_or(&[], |base| &base.unread));
    let hidden = |(id, manifest): (&'a Id, &Manifest)| match changed.may_hold(id, manifest)? {
        input if input.concern >= Concern::Access => Some(Ok(id)),
        _ if !id.kind.is_input() && !id.kind.gives_access() => None,
        Unread { place, cause, .. } => Some(Err(format!(
            "{place} cannot be read, and may hold the {id}, which would otherwise count as deleted: {cause}"
        ))),
    };
    let missing = before.0.iter().filter(|(id, _)| !files.objects.0.contains_key(id));
    missing.filter_map(|(id, manifest)| hidden((id, manifest))).collect()
}
