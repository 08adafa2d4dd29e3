//! Takes the objects out of each piece of text, and notes what it cannot read.

use std::cell::LazyCell;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::documents::{Lines, MOST_VALUES, Part, parts};
use super::extract::Extractor;
use super::recognise::{Header, mentioned};
use super::{Concern, Tree, Unread};
use crate::go_yaml::{MOST_DEPTH, Mistake, Value};
use crate::plugin::render::Piece;
use crate::plugin::schema::Schemas;
use crate::plugin::{File, Id, Kind, Manifest, Place};
use crate::rbac::MASTERS;

/// Of the objects that are kept from one tree, with their aliases expanded.
const MOST_BYTES_KEPT: usize = 256 << 20;
/// A repository may have templates of these, so one that cannot be parsed is no error.
const OTHERS_KINDS: [Kind; 2] = [Kind::ClusterRole, Kind::AccessEntry];

static VARIABLE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\$\{[_[:alpha:]][^{}\s]*\}").ok());
static OUR_VALUES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?m)^(\{?\s*")?(identity|featureGates|gitSources)"?:"#).ok());

pub struct Reader {
    schemas: Schemas,
    pub tree: Tree,
    bytes_kept: usize,
}

impl Reader {
    pub fn new() -> Self {
        Self { schemas: Schemas::new(), tree: Tree::default(), bytes_kept: 0 }
    }

    pub fn read(&mut self, Piece { file, text, unread, .. }: Piece) -> Result<(), String> {
        let (is_named, noted_before) = (file.is_named, self.tree.unread.len());
        self.tree.unread.extend(unread);
        let lines = Lines::of(&text);
        let (mut is_all_data, mut first_mistake) = (true, None);
        let parts = parts(&text);
        for part in &parts {
            let place = |offset| Place { file: file.clone(), line: lines.at(part.offset + offset) };
            match part.values() {
                Ok(values) => is_all_data &= !self.document(&file, &lines, part, values)?,
                Err(mistake) => drop(first_mistake.get_or_insert((place(mistake.offset), mistake))),
            }
        }
        if let Some((place, mistake)) = first_mistake {
            self.tree.unread.push(unparsable(place, mistake, &text, is_named));
        } else if is_all_data && !parts.is_empty() && !file.is_rendered {
            self.tree.unread.push(with_no_object(Place { file, line: 1 }, &text, is_named));
        }
        let mistake =
            self.tree.unread[noted_before..].iter().find(|unread| is_named && unread.concern == Concern::Mistake);
        mistake.map_or(Ok(()), |mistake| Err(mistake.words()))
    }

    /// Says whether it holds any object, or what another tool has printed.
    fn document(&mut self, file: &Arc<File>, lines: &Lines, part: &Part, values: Vec<Value>) -> Result<bool, String> {
        let kinds = LazyCell::new(|| mentioned(part.text));
        let mentioned = &|| kinds.as_slice();
        let extractor = Extractor { schemas: &self.schemas, file, lines, start: part.offset, mentioned };
        let (mut found, mut has_an_object) = (Vec::new(), false);
        for value in &values {
            let result = match self.tree.printed.add(&file.name, value) {
                Ok(false) => extractor.extract(value, Header::default(), &mut found),
                Ok(true) => Ok(()),
                Err(cause) => Err(Mistake::fatal(0, cause)),
            };
            has_an_object |= value.field("kind").is_some()
                || result.is_err()
                || !found.is_empty()
                || self.tree.printed.has(&file.name);
            if let Err(mistake) = result {
                let is_deliberate =
                    is_a_template(part.text) || part.text.contains("ENC[") || Header::is_in_another_version(value);
                let concern = if is_deliberate { Concern::Access } else { Concern::Mistake };
                let cause = with_hint(&mistake.cause, part.text);
                let unread = Unread::of_text(extractor.place(mistake.offset), concern, &cause, part.text);
                self.tree.unread.push(if kinds.is_empty() { unread.that_may_hold_anything() } else { unread });
            }
        }
        found.into_iter().try_for_each(|(id, manifest)| self.keep(file, id, manifest))?;
        Ok(has_an_object)
    }

    fn keep(&mut self, file: &File, id: Id, manifest: Manifest) -> Result<(), String> {
        self.bytes_kept += manifest.json.len();
        if self.bytes_kept > MOST_BYTES_KEPT {
            return Err(format!(
                "{}: the objects take more than the limit of {} MiB",
                file.name,
                MOST_BYTES_KEPT >> 20
            ));
        }
        self.tree.unread.extend(unresolved_variable(&id, &manifest));
        self.tree.insert(id, manifest)
    }
}

fn unparsable(place: Place, mistake: Mistake, text: &str, is_named: bool) -> Unread {
    if !mistake.loses_the_key {
        let cause =
            format!("{}. The limits for a document are {MOST_VALUES} values and {MOST_DEPTH} levels", mistake.cause);
        return Unread::of_input(place, Concern::Mistake, &cause, text).that_may_hold(mentioned(text));
    }
    let is_ours = mentioned(text).iter().any(|kind| !OTHERS_KINDS.contains(kind));
    let concern = if is_named || (is_ours && !is_a_template(text)) { Concern::Mistake } else { Concern::Unrelated };
    Unread::of_text(place, concern, &with_hint(&mistake.cause, text), text)
}

/// If the text seems to hold values of our chart, which nothing renders.
pub fn unused_values(place: &Place, text: &str) -> Option<Unread> {
    let cause = "it seems to hold the chart's values, and nothing here uses it: name it with --values";
    let has_an_admin = text.contains(MASTERS) && mentioned(text).is_empty();
    let seems_so = has_an_admin || OUR_VALUES.as_ref()?.is_match(text);
    seems_so.then(|| Unread::of_text(place.clone(), Concern::Access, cause, text))
}

fn with_no_object(place: Place, text: &str, is_named: bool) -> Unread {
    if let Some(values) = unused_values(&place, text) {
        return values;
    }
    let unread = Unread::of_text(place, Concern::Data, "it holds no Kubernetes object", text);
    // It may be the complaint of the program that should have written it.
    if is_named { unread.that_may_hold_anything() } else { unread }
}

/// A source passes such text on to Argo CD, which has variables of its own.
fn unresolved_variable(id: &Id, Manifest { json, place, .. }: &Manifest) -> Option<Unread> {
    let is_of_access =
        (id.kind.gives_access() && id.kind != Kind::Source) || [Kind::AwsAuth, Kind::Deployment].contains(&id.kind);
    let variable = VARIABLE.as_ref().filter(|_| is_of_access)?.find(json)?.as_str();
    let cause = format!(
        "the {id} has {variable}, whose value is not known: plan the Flux Kustomization that sets it, with its ConfigMap"
    );
    Some(Unread::of_input(place.clone()?, Concern::Access, &cause, json))
}

fn is_a_template(text: &str) -> bool {
    ["{{ .", "{{.", "{{-", "{{ include", "{{ range", "{% "].iter().any(|sign| text.contains(sign))
}

fn with_hint(cause: &str, text: &str) -> String {
    if text.contains("ENC[") {
        return "it is encrypted: pipe in what sops --decrypt makes of it".into();
    }
    let hint = if is_a_template(text) { ". If this is a template, pipe in what helm template makes of it" } else { "" };
    format!("{cause}{hint}")
}
