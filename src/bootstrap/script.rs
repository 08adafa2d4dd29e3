//! Reads the boot configuration out of a nodeup script, which is never run or changed.
//!
//! A script may hold credentials, so no message here quotes from it.

use std::io::Read;

use base64::prelude::*;
use flate2::read::GzDecoder;
use serde::Deserialize;

use crate::model::{Note, Reason, sha256};

const LARGEST_BOOT_CONFIG: u64 = 256 << 10;
/// The MIME parser recurses, and each level needs a header of this name.
const MOST_PARTS: usize = 64;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Boot {
    /// kOps 1.22 to 1.26 leave it out.
    cluster_name: Option<String>,
    config_server: Option<ConfigServer>,
    pub instance_group_name: String,
    pub instance_group_role: String,
    pub nodeup_config_hash: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct ConfigServer {
    server: Option<String>,
    servers: Option<Vec<String>>,
}

impl Boot {
    /// None if the script does not say for certain. `ConfigBase` usually ends in the name, but may be any path.
    pub fn cluster_name(&self) -> Option<&str> {
        let stated = self.cluster_name.as_deref().filter(|name| !name.is_empty());
        stated.or_else(|| self.config_server.as_ref()?.cluster_name())
    }
}

impl ConfigServer {
    fn cluster_name(&self) -> Option<&str> {
        let urls = self.server.iter().chain(self.servers.iter().flatten());
        let hosts = urls.filter_map(|url| url.strip_prefix("https://kops-controller.internal."));
        let mut names = hosts.filter_map(|rest| rest.split([':', '/']).next());
        let first = names.next().filter(|name| !name.is_empty())?;
        names.all(|name| name == first).then_some(first)
    }
}

/// All that is said about a script.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub digest: String,
    pub size: usize,
    pub boot: Result<Boot, Note>,
}

impl Summary {
    pub fn of(script: &[u8]) -> Self {
        Self { digest: digest(script), size: script.len(), boot: boot(script) }
    }
}

pub fn digest(script: &[u8]) -> String {
    format!("sha256:{}", sha256(script))
}

fn not_nodeup(why: &str) -> Note {
    Note::new(Reason::NotNodeupScript, format!("the user data is not a kOps nodeup script: {why}"))
}

fn is_mime(script: &[u8]) -> bool {
    let starts = |start: &str| script.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()));
    starts("content-type:") || starts("mime-version:")
}

fn boot(script: &[u8]) -> Result<Boot, Note> {
    let yaml = match script {
        [b'#', b'!', ..] => kube_env(script),
        _ if is_mime(script) => in_parts(script),
        _ if is_base64(script) => {
            return Err(Note::new(Reason::StillEncoded, "the user data is still base64-encoded: decode it once more"));
        }
        _ => Some(Err(not_nodeup(
            "it starts with neither #! nor a MIME header (is there a byte order mark or a blank line?)",
        ))),
    };
    let yaml = yaml.ok_or_else(|| not_nodeup("it writes no conf/kube_env.yaml"))??;
    if yaml.len() as u64 > LARGEST_BOOT_CONFIG {
        return Err(not_nodeup("its kube_env.yaml is over 256 KiB"));
    }
    let short = |boot: &Boot| {
        let optional = [boot.cluster_name(), boot.nodeup_config_hash.as_deref()].into_iter().flatten();
        optional.chain([&*boot.instance_group_name, &*boot.instance_group_role]).all(|text| text.len() <= 253)
    };
    let boot = serde_saphyr::from_slice(&yaml).ok().filter(short);
    boot.ok_or_else(|| not_nodeup("its kube_env.yaml does not give InstanceGroupName and InstanceGroupRole"))
}

fn is_base64(script: &[u8]) -> bool {
    let start: Vec<_> = script.iter().copied().filter(|b| !b.is_ascii_whitespace()).take(20).collect();
    BASE64_STANDARD.decode(start).is_ok_and(|start| start.starts_with(b"#!") || is_mime(&start))
}

type Found = Option<Result<Vec<u8>, Note>>;

fn in_parts(message: &[u8]) -> Found {
    if message.windows(12).filter(|word| word.eq_ignore_ascii_case(b"content-type")).count() > MOST_PARTS {
        return Some(Err(not_nodeup("it has more than 64 MIME parts")));
    }
    match mailparse::parse_mail(message) {
        Ok(mail) => {
            mail.parts().filter(|part| part.subparts.is_empty()).find_map(|part| kube_env(&part.get_body_raw().ok()?))
        }
        Err(_) => Some(Err(not_nodeup("its MIME structure is broken"))),
    }
}

/// The file that the script writes: from a here-document, or from one compressed line.
fn kube_env(script: &[u8]) -> Found {
    const END: &str = "__EOF_KUBE_ENV";
    let script = String::from_utf8_lossy(script);
    let mut lines = script.lines();
    let line = lines.find(|line| {
        line.contains("> conf/kube_env.yaml") && (line.starts_with("cat ") || line.starts_with("echo "))
    })?;
    if line.starts_with("cat ") {
        let Some(length) = lines.clone().position(|line| line == END) else {
            return Some(Err(not_nodeup("it is cut short")));
        };
        return Some(Ok(lines.take(length).flat_map(|line| line.bytes().chain(*b"\n")).collect()));
    }
    let unpack = || {
        let (packed, mut yaml) = (BASE64_STANDARD.decode(line.split('"').nth(1)?).ok()?, Vec::new());
        GzDecoder::new(packed.as_slice()).take(LARGEST_BOOT_CONFIG + 1).read_to_end(&mut yaml).ok()?;
        Some(yaml)
    };
    Some(unpack().ok_or_else(|| not_nodeup("its compressed kube_env.yaml is damaged")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use rstest::rstest;
    use std::io::Write;

    const ENV: &str =
        "ClusterName: c.example\nInstanceGroupName: nodes\nInstanceGroupRole: Node\nNodeupConfigHash: aGFzaA==\n";

    fn plain(env: &str) -> String {
        format!("#!/bin/bash\ncat > conf/kube_env.yaml << '__EOF_KUBE_ENV'\n{env}\n__EOF_KUBE_ENV\n")
    }

    fn compressed(env: &[u8]) -> String {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(env).unwrap();
        let line = BASE64_STANDARD.encode(packer.finish().unwrap());
        format!("#!/bin/bash\necho \"{line}\" | base64 -d | gzip -d > conf/kube_env.yaml\n")
    }

    fn mime(script: &str) -> String {
        let part = |body| format!("--B\nContent-Type: text/x-shellscript\n\n{body}\n");
        format!(
            "Content-Type: multipart/mixed; boundary=\"B\"\nMIME-Version: 1.0\n\n{}{}--B--\n",
            part("#!/bin/sh"),
            part(script)
        )
    }

    fn shapes() -> [String; 4] {
        [plain(ENV), compressed(ENV.as_bytes()), mime(&plain(ENV)), mime(&compressed(ENV.as_bytes()))]
    }

    #[rstest]
    fn every_shape_reads_with_either_line_end(#[values("\n", "\r\n")] end: &str) {
        for script in shapes() {
            let boot = boot(script.replace('\n', end).as_bytes()).unwrap();
            assert_eq!(
                (boot.cluster_name().unwrap(), boot.nodeup_config_hash.as_deref()),
                ("c.example", Some("aGFzaA=="))
            );
        }
    }

    #[rstest]
    #[case::kops_1_22("ConfigBase: s3://state/c.example", None)]
    #[case::kops_1_22_flagged(
        "ConfigServer: {server: 'https://kops-controller.internal.c.example:3988/'}",
        Some("c.example")
    )]
    #[case::kops_1_26(
        "ConfigServer: {servers: ['https://kops-controller.internal.c.example:3988/']}",
        Some("c.example")
    )]
    #[case::no_dns("ConfigServer: {servers: ['https://192.0.2.1:3988/']}", None)]
    #[case::two_names(
        "ConfigServer: {servers: ['https://kops-controller.internal.a', 'https://kops-controller.internal.b']}",
        None
    )]
    fn an_older_script_is_read_and_its_cluster_is_never_guessed(#[case] line: &str, #[case] name: Option<&str>) {
        let script = plain(&ENV.replace("ClusterName: c.example", line));
        assert_eq!(boot(script.as_bytes()).unwrap().cluster_name(), name);
    }

    #[rstest]
    #[case::encoded(BASE64_STANDARD.encode(plain(ENV)), "still base64")]
    #[case::encoded_mime(BASE64_STANDARD.encode(mime("")), "still base64")]
    #[case::cloud_config("#cloud-config\n".into(), "neither #!")]
    #[case::other_script("#!/bin/sh\necho hi\n".into(), "writes no")]
    #[case::cut_short(plain(ENV)[..90].into(), "cut short")]
    #[case::bad_yaml(plain("ClusterName: \"secret"), "does not give")]
    #[case::bomb(compressed(&vec![b'#'; 2 << 20]), "over 256 KiB")]
    #[case::nested((0..9000).map(|n| format!("Content-Type: multipart/mixed; boundary=b{n}x\n\n--b{n}x\n")).collect(), "64 MIME parts")]
    fn refusals_name_the_cause_and_quote_nothing(#[case] script: String, #[case] cause: &str) {
        let message = boot(script.as_bytes()).unwrap_err().message;
        assert!(message.contains(cause) && !message.contains("secret"), "{message}");
    }

    proptest! {
        #![proptest_config(crate::seeded(1000))]

        #[test]
        fn no_damage_causes_a_panic(shape in 0..4usize, cuts in prop::collection::vec((any::<prop::sample::Index>(), 0..9usize, prop::collection::vec(any::<u8>(), 0..4)), 1..4)) {
            let mut script = shapes()[shape].clone().into_bytes();
            for (at, length, bytes) in cuts {
                let at = at.index(script.len());
                script.splice(at..(at + length).min(script.len()), bytes);
            }
            prop_assert!(boot(&script).err().is_none_or(|note| note.message.len() < 200));
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(12))]

        #[test]
        fn unpacking_stops_at_the_limit(size in 0..(2usize << 20), byte: u8) {
            let yaml = kube_env(compressed(&vec![byte; size]).as_bytes()).unwrap().unwrap();
            prop_assert_eq!(yaml.len() as u64, (size as u64).min(LARGEST_BOOT_CONFIG + 1));
            prop_assert!(yaml.capacity() as u64 <= 4 * LARGEST_BOOT_CONFIG);
        }
    }
}
