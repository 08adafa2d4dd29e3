//! Finds one cluster and one user in a list of kubeconfigs. No other entry is decoded, so an odd one does no harm.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use kube::config::{AuthInfo, Cluster};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::go_yaml::{Mistake, line_number, read_document, to_json};

const MOST_VALUES: usize = 1_000_000;
/// These count from the kubeconfig's folder.
const PATH_FIELDS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// What to take in place of the current context, and of its cluster and user.
#[derive(Default)]
pub struct Choice<'a> {
    pub context: Option<&'a str>,
    pub cluster: Option<&'a str>,
    pub user: Option<&'a str>,
    /// With this, there need be no cluster.
    pub server: Option<&'a str>,
}

pub struct Chosen {
    pub cluster: Cluster,
    pub user: AuthInfo,
    pub namespace: Option<String>,
}

#[derive(Default, Deserialize)]
struct Context {
    cluster: Option<String>,
    user: Option<String>,
    namespace: Option<String>,
}

/// The first file to have a name, or a current context, wins.
pub struct Files(Vec<File>);

struct File {
    folder: PathBuf,
    content: Value,
}

impl Files {
    /// A list, as in `KUBECONFIG`, may name files that do not exist.
    pub fn read(paths: &[PathBuf]) -> Result<Self, String> {
        let mut files = Vec::new();
        for path in paths {
            let in_this_file = |cause| if paths.len() > 1 { format!("in {}, {cause}", path.display()) } else { cause };
            match std::fs::read(path) {
                Ok(bytes) => files.push(File::parse(path, &bytes).map_err(in_this_file)?),
                Err(error) if error.kind() == ErrorKind::NotFound && paths.len() > 1 => {}
                Err(error) => return Err(in_this_file(error.to_string())),
            }
        }
        Ok(Self(files))
    }

    pub fn current_context(&self) -> Option<&str> {
        self.0.iter().filter_map(|file| file.content["current-context"].as_str()).find(|name| !name.is_empty())
    }

    pub fn choose(&self, choice: &Choice) -> Result<Chosen, String> {
        let context: Option<Context> = match (choice.context, self.current_context()) {
            (Some(name), _) => Some(self.require("context", name, "the context asked for")?),
            (None, Some(name)) => Some(self.require("context", name, "its current-context")?),
            (None, None) => None,
        };
        let cluster = self.cluster(choice, context.as_ref())?;
        let Context { user, namespace, .. } = context.unwrap_or_default();
        let user = match (choice.user, user) {
            (Some(name), _) => self.require("user", name, "the user asked for")?,
            (None, Some(name)) => self.find("user", &name)?.unwrap_or_default(),
            (None, None) => AuthInfo::default(),
        };
        Ok(Chosen { cluster, user, namespace })
    }

    fn cluster(&self, choice: &Choice, context: Option<&Context>) -> Result<Cluster, String> {
        match (choice.cluster, context.and_then(|context| context.cluster.as_deref()), choice.server) {
            (Some(name), _, _) => self.require("cluster", name, "the cluster asked for"),
            (None, Some(name), None) => self.require("cluster", name, "its context's cluster"),
            (None, Some(name), Some(_)) => Ok(self.find("cluster", name)?.unwrap_or_default()),
            (None, None, Some(_)) => Ok(Cluster::default()),
            (None, None, None) if context.is_some() => Err("its context names no cluster".into()),
            (None, None, None) => Err("it has no current-context: set one".into()),
        }
    }

    fn require<T: DeserializeOwned>(&self, kind: &str, name: &str, title: &str) -> Result<T, String> {
        self.find(kind, name)?.ok_or_else(|| format!("{title}, {name:?}, is not among its {kind}s"))
    }

    fn find<T: DeserializeOwned>(&self, kind: &str, name: &str) -> Result<Option<T>, String> {
        let Some(entry) = self.0.iter().find_map(|file| file.entry(kind, name)) else { return Ok(None) };
        // serde's own message would quote the value.
        T::deserialize(&entry).map(Some).map_err(|_| {
            let mut fields = entry.as_object().into_iter().flatten();
            let wrong = fields.find(|(key, value)| T::deserialize(&json!({*key: value})).is_err());
            let field = wrong.map_or(kind, |(key, _)| key);
            format!("the {kind} {name:?} has a wrong value in {field}: check its spelling, and quote text such as 123")
        })
    }
}

impl File {
    fn parse(path: &Path, bytes: &[u8]) -> Result<Self, String> {
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        // The parser's own message may quote the text.
        let at_line = |mistake: Mistake| {
            let line = line_number(&text, mistake.offset);
            format!("line {line} is not valid in a kubeconfig: look for an open quote, a tab or a wrong indent")
        };
        let document = read_document(&text, MOST_VALUES).map_err(at_line)?;
        let content = to_json(&document.value, |_| Ok(())).map_err(at_line)?;
        if !content.is_object() && !content.is_null() {
            return Err("it is not a kubeconfig".into());
        }
        Ok(Self { folder: path.parent().unwrap_or(path).into(), content })
    }

    /// With whole paths, and no empty field.
    fn entry(&self, kind: &str, name: &str) -> Option<Value> {
        let named = self.content[format!("{kind}s")].as_array()?.iter().find(|item| item["name"] == name)?;
        let mut entry = named.get(kind).cloned().unwrap_or_else(|| json!({}));
        drop_empty_fields(&mut entry);
        if let Some(Value::Array(extensions)) = entry.get_mut("extensions") {
            extensions.retain(|it| it["name"].is_string() && !it["extension"].is_null());
        }
        for field in PATH_FIELDS {
            entry.get_mut(field).into_iter().for_each(|path| self.resolve(path));
        }
        if let Some(exec) = entry.get_mut("exec") {
            drop_empty_fields(exec);
            // A bare name is looked up in PATH.
            let path = exec.get_mut("command").filter(|it| it.as_str().is_some_and(|command| command.contains('/')));
            path.into_iter().for_each(|path| self.resolve(path));
        }
        Some(entry)
    }

    fn resolve(&self, path: &mut Value) {
        if let Value::String(path) = path {
            *path = self.folder.join(&path).to_string_lossy().into();
        }
    }
}

/// An empty value is an unset one.
fn drop_empty_fields(object: &mut Value) {
    if let Value::Object(fields) = object {
        fields.retain(|_, value| value != "");
    }
}
