//! aws-auth as a whole: both lists, and the room that is left.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use super::list::Unparsable;
use super::{Key, List};
use crate::access::ownership::Principal;
use crate::model::{Note, Reason};

pub const NAMESPACE: &str = "kube-system";
pub const NAME: &str = "aws-auth";
pub const ACCOUNTS: &str = "mapAccounts";
/// Kubernetes' limit, less a little for the keys and brackets that a write may add.
const MOST_DATA: usize = (1 << 20) - 512;

/// A key that could not be read, and so must not be edited.
#[derive(Debug)]
pub struct Broken {
    pub note: Note,
    /// Nobody in it can log in. Otherwise it is only beyond our limits.
    pub is_lost: bool,
    text: String,
    arns: HashMap<Principal, Range<usize>>,
}

impl Broken {
    fn new(key: Key, text: &str, unparsable: Unparsable) -> Self {
        let Unparsable { line, cause, loses_the_key } = unparsable;
        let key = key.name();
        let consequence = if loses_the_key {
            format!("The authenticator drops the whole key, so nobody in {key} can log in until it is mended by hand")
        } else {
            "That is the operator's limit, so its lines may still work, but none is added or revoked until it is simplified by hand".into()
        };
        let message = format!("{key} in {NAMESPACE}/{NAME} cannot be parsed, at line {line}: {cause}. {consequence}");
        let note = Note::new(Reason::AwsAuthUnparsable, message);
        Self { note, is_lost: loses_the_key, text: text.into(), arns: arns_in(text) }
    }

    /// Each ARN that the text mentions, in order.
    pub fn mentions(&self) -> Vec<&str> {
        let mut places: Vec<_> = self.arns.values().cloned().collect();
        places.sort_by_key(|place| (place.start, place.end));
        places.into_iter().filter_map(|place| self.text.get(place)).collect()
    }

    /// The principal's ARN, if the text mentions it, and so may have a line for it once it is mended.
    pub fn mention_of(&self, principal: &Principal) -> Option<&str> {
        self.text.get(self.arns.get(principal)?.clone())
    }
}

/// Everything that looks like an ARN, whatever stands around it.
fn arns_in(text: &str) -> HashMap<Principal, Range<usize>> {
    const SHORTEST_ARN: usize = "arn:aws:iam::111122223333:root".len();
    let mut arns = HashMap::new();
    let mut start = 0;
    for rest in text.to_ascii_lowercase().split("arn:") {
        let word = rest.split(|c: char| !c.is_ascii_graphic() || "\"'[]{}".contains(c)).next().unwrap_or_default();
        // A comma may be part of a name, or end it.
        for word in [word.trim_end_matches(','), word.split(',').next().unwrap_or_default()] {
            if start > 0 && "arn:".len() + word.len() >= SHORTEST_ARN {
                let arn = format!("arn:{}", word.replace('\\', ""));
                arns.insert(Principal::of_arn(&arn), start - "arn:".len()..start + word.len());
            }
        }
        start += rest.len() + "arn:".len();
    }
    arns
}

/// One key, as it was read.
pub type Reading = Result<Rc<List>, Rc<Broken>>;

#[derive(Clone, Debug)]
pub struct Map {
    /// Indexed by [`Key`].
    pub lists: [Reading; 2],
    /// The text of `mapAccounts`, which we never write.
    pub accounts: Rc<str>,
    /// The bytes that the lists may still grow by.
    pub data_room: usize,
}

impl Map {
    /// `binary` is the bytes that binary data takes.
    pub fn read(data: &BTreeMap<String, String>, binary: usize) -> Self {
        let text_of = |name| data.get(name).map_or("", String::as_str);
        let list = |key: Key| {
            let text = text_of(key.name());
            List::parse(key, text).map(Rc::new).map_err(|unparsable| Broken::new(key, text, unparsable).into())
        };
        let data_bytes: usize = data.iter().map(|(key, text)| key.len() + text.len()).sum();
        Self {
            lists: Key::BOTH.map(list),
            accounts: text_of(ACCOUNTS).into(),
            data_room: MOST_DATA.saturating_sub(data_bytes + binary),
        }
    }

    pub fn list(&self, key: Key) -> &Reading {
        &self.lists[key as usize]
    }

    pub fn readable(&self) -> impl Iterator<Item = &List> {
        self.lists.iter().flatten().map(Rc::as_ref)
    }

    pub fn broken(&self) -> impl Iterator<Item = &Broken> {
        self.lists.iter().filter_map(|list| list.as_ref().err()).map(Rc::as_ref)
    }

    /// The map with `lists` in place of its own. Its room is not worked out again.
    pub fn with(&self, lists: &[Rc<List>]) -> Self {
        let mut map = self.clone();
        for list in lists {
            map.lists[list.key as usize] = Ok(list.clone());
        }
        map
    }
}
