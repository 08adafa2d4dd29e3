//! What the webhook's Secret holds, and how it moves from one certificate to the next.
//!
//! Each certificate has a CA of its own, whose key is thrown away. A renewal has two steps, so that
//! no request meets a certificate that the API server does not trust: the next pair is *staged* and
//! its CA published beside the present one, and only later is it *promoted*.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::ByteString;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
use rustls::pki_types::CertificateDer;

use super::serving::Pair;
use super::trust::{certificates, to_pem};

/// The Secret's data: `tls.*` is served, `next.*` is staged, and `ca.crt` is the bundle that covers
/// both. Each `.crt` of a pair ends with its CA.
pub type Data = BTreeMap<String, ByteString>;

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Keep,
    /// Nothing usable is being served, so there is nothing to hand over from.
    Replace,
    Stage,
    /// Once the bundle has been published for this long.
    Promote(Duration),
}

pub fn pair(data: &Data, stem: &str) -> Option<Pair> {
    let get = |suffix| data.get(&format!("{stem}.{suffix}")).map(|bytes| bytes.0.clone());
    Some(Pair { certificate: get("crt")?, key: get("key")? })
}

pub fn bundle(data: &Data) -> &[u8] {
    data.get("ca.crt").map_or(&[], |bytes| &bytes.0)
}

fn authority(pair: &Pair) -> Option<CertificateDer<'static>> {
    certificates(&pair.certificate).pop()
}

fn trusts(data: &Data, pair: &Pair) -> bool {
    authority(pair).is_some_and(|authority| certificates(bundle(data)).contains(&authority))
}

/// `now` is in seconds since the epoch.
pub fn step(data: &Data, name: &str, now: i64) -> Step {
    let usable = |stem| {
        let pair = pair(data, stem)?;
        let loaded = pair.load().ok()?;
        (trusts(data, &pair) && now < loaded.valid.end && loaded.names.iter().any(|n| n == name))
            .then_some(loaded.valid)
    };
    let Some(valid) = usable("tls") else { return Step::Replace };
    let life = valid.end - valid.start;
    match usable("next") {
        Some(_) => Step::Promote(Duration::from_secs((life / 10).clamp(1, 60).unsigned_abs())),
        None if valid.end - now <= life / 3 => Step::Stage,
        None => Step::Keep,
    }
}

/// The data after `step`.
pub fn take(step: &Step, data: &Data, name: &str, now: i64, lifetime: Duration) -> Result<Data, rcgen::Error> {
    let serving = pair(data, "tls").filter(|_| *step != Step::Replace);
    let (pairs, bundle) = match (step, serving, pair(data, "next")) {
        (Step::Keep, ..) => return Ok(data.clone()),
        // The old CA stays until the next renewal, for replicas that have yet to reload.
        (Step::Promote(_), _, Some(next)) => (vec![next], bundle(data).to_vec()),
        (_, serving, _) => {
            let pairs: Vec<_> = serving.into_iter().chain([issue(name, now, lifetime)?]).collect();
            let bundle = to_pem(pairs.iter().filter_map(authority));
            (pairs, bundle)
        }
    };
    let files = ["tls", "next"].iter().zip(pairs);
    let files =
        files.flat_map(|(stem, pair)| [(format!("{stem}.crt"), pair.certificate), (format!("{stem}.key"), pair.key)]);
    Ok(files.chain([("ca.crt".into(), bundle)]).map(|(key, bytes)| (key, ByteString(bytes))).collect())
}

/// rcgen's default is P-384, whose signature costs each handshake many times as much.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)
}

fn issue(name: &str, now: i64, lifetime: Duration) -> Result<Pair, rcgen::Error> {
    let now = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now.unsigned_abs());
    let params = |names: Vec<String>, common_name: String| {
        let mut params = CertificateParams::new(names)?;
        // The API server's clock may be behind ours.
        params.not_before = now - (lifetime / 10).min(Duration::from_secs(3600));
        params.not_after = now + lifetime;
        params.distinguished_name.push(DnType::CommonName, common_name);
        Ok::<_, rcgen::Error>(params)
    };
    let mut ca = params(Vec::new(), format!("gitops-runtime webhook CA {}", now.unix_timestamp()))?;
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    let ca = CertifiedIssuer::self_signed(ca, new_key()?)?;
    let mut leaf = params(vec![name.into()], "gitops-runtime webhook".into())?;
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let key = new_key()?;
    let chain = leaf.signed_by(&key, &ca)?.pem() + &ca.pem();
    Ok(Pair { certificate: chain.into_bytes(), key: key.serialize_pem().into_bytes() })
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "webhook.ns.svc";
    const START: i64 = 1_800_000_000;

    fn advance(data: &Data, now: i64, expected: Step) -> Data {
        assert_eq!(step(data, NAME, now), expected);
        take(&expected, data, NAME, now, Duration::from_secs(3000)).unwrap()
    }

    #[test]
    fn a_certificate_is_trusted_before_and_after_it_is_served() {
        let trusts = |data: &Data, served: &Data| trusts(data, &pair(served, "tls").unwrap());
        let first = advance(&Data::new(), START, Step::Replace);
        advance(&first, START + 1800, Step::Keep);
        let staged = advance(&first, START + 2000, Step::Stage);
        assert!(pair(&staged, "tls") == pair(&first, "tls"));
        let second = advance(&staged, START + 2100, Step::Promote(Duration::from_secs(60)));
        assert!(pair(&second, "tls") != pair(&first, "tls"));
        assert!(trusts(&staged, &second) && trusts(&second, &first));
        assert!(!trusts(&advance(&second, START + 4000, Step::Stage), &first));
    }

    #[test]
    fn an_expired_misnamed_or_damaged_certificate_is_replaced() {
        let good = advance(&Data::new(), START, Step::Replace);
        assert_eq!(step(&good, NAME, START + 3000), Step::Replace);
        assert_eq!(step(&good, "other.ns.svc", START), Step::Replace);
        let other = advance(&Data::new(), START, Step::Replace);
        for key in ["tls.crt", "tls.key", "ca.crt"] {
            let mut mixed = good.clone();
            mixed.insert(key.into(), other[key].clone());
            assert_eq!(step(&mixed, NAME, START), Step::Replace, "{key}");
        }
    }
}
