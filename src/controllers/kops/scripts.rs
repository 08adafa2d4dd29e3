//! The scripts that configs use. Anyone can label a Secret or ConfigMap, so the caches keep no
//! data, and a script is fetched and parsed only when a config needs it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::bootstrap::objects::{self, Output, Script, Source};
use crate::model::{Key, Object, Resource};
use crate::runtime::cache::{Cache, Loads};
use crate::runtime::client::{Api, Error};

/// A larger script is fetched for each look, so that many large ones cannot fill our memory.
const LARGEST_KEPT: usize = 64 << 10;

/// None if the object has no such key.
pub type Fetched = Rc<Option<Script>>;

#[derive(PartialEq, Eq, Hash)]
enum Id {
    InSource { kind: &'static str, data: u64, key: String },
    Served { digest: String },
}

#[derive(Default)]
pub struct Scripts {
    fetched: RefCell<HashMap<Id, Fetched>>,
    /// By config. A script that is in no use is forgotten.
    in_use: RefCell<HashMap<Key, Vec<Fetched>>>,
}

impl Scripts {
    pub async fn in_source(&self, cache: &Cache<Source>, source: &Object<Source>, key: &str) -> Result<Fetched, Error> {
        let id = Id::InSource { kind: cache.resource().kind, data: source.body.fingerprint, key: key.into() };
        let fetch = async {
            let json = cache.fetch_json(&source.meta).await?;
            if serde_json::from_str::<Source>(&json)? != source.body {
                return Err(Error::Stale);
            }
            Ok(objects::value(cache.resource(), &json, key)?)
        };
        self.get_or_fetch(id, fetch).await
    }

    /// The script in a bootstrap Secret, which is usually still the one in `source`.
    pub async fn served(&self, api: &Api, secret: &Object<Output>, source: Option<&Fetched>) -> Result<Fetched, Error> {
        let Some(digest) = secret.body.digest.clone() else { return Ok(Rc::default()) };
        let is_served =
            |source: &&Fetched| Option::as_ref(source).is_some_and(|script| script.summary.digest == digest);
        if let Some(source) = source.filter(is_served) {
            return Ok(source.clone());
        }
        let fetch = async {
            let json = api.get(&Resource::SECRET.collection(&secret.meta.namespace), &secret.meta.name).await?;
            if serde_json::from_str::<Output>(&json)? != secret.body {
                return Err(Error::Stale);
            }
            Ok(objects::value(&Resource::SECRET, &json, objects::OUTPUT_KEY)?)
        };
        self.get_or_fetch(Id::Served { digest }, fetch).await
    }

    /// Says which scripts `config` uses now.
    pub fn keep_for(&self, config: &Key, mut scripts: Vec<Fetched>) {
        scripts.retain(|script| Option::as_ref(script).is_none_or(|script| script.summary.size <= LARGEST_KEPT));
        let mut in_use = self.in_use.borrow_mut();
        let before = if scripts.is_empty() { in_use.remove(config) } else { in_use.insert(config.clone(), scripts) };
        // One count is ours here, and one is that of `fetched`.
        if before.into_iter().flatten().any(|script| Rc::strong_count(&script) <= 2) {
            self.forget_unused();
        }
    }

    async fn get_or_fetch(
        &self,
        id: Id,
        fetch: impl Future<Output = Result<Option<Vec<u8>>, Error>>,
    ) -> Result<Fetched, Error> {
        if let Some(known) = self.fetched.borrow().get(&id) {
            return Ok(known.clone());
        }
        let bytes = fetch.await?;
        self.forget_unused();
        Ok(self.fetched.borrow_mut().entry(id).or_insert_with(|| Rc::new(bytes.map(Script::new))).clone())
    }

    fn forget_unused(&self) {
        self.fetched.borrow_mut().retain(|_, script| Rc::strong_count(script) > 1);
    }
}
