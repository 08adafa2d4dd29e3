//! Which proxy a server is reached through, by kubectl's rules.
//!
//! A proxy's URL may hold a password, so no message here quotes one.

use std::net::IpAddr;

use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

/// `proxy_url` is the kubeconfig's, which no variable overrides.
pub fn choose(
    server: &Uri,
    proxy_url: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>, String> {
    if let Some(url) = proxy_url {
        return parse(url, server, "its proxy-url").map(Some);
    }
    let either_case =
        |name: &str| [name, &name.to_lowercase()].into_iter().find_map(|it| variable(it).filter(|v| !v.is_empty()));
    let name = if is_plain(server) { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let Some(url) = either_case(name).filter(|_| !is_loopback(server)) else { return Ok(None) };
    let exempt = exempt_hosts(&either_case("NO_PROXY").unwrap_or_default(), server);
    // Any proxy would do, since only the list is asked.
    if Matcher::builder().all("proxy").no(exempt).build().intercept(server).is_none() {
        return Ok(None);
    }
    parse(&url, server, &format!("the variable {name}")).map(Some)
}

fn parse(url: &str, server: &Uri, setting: &str) -> Result<Intercept, String> {
    let proxy = Matcher::builder().all(url.trim()).build().intercept(server);
    proxy.filter(|proxy| is_supported(proxy.uri())).ok_or_else(|| {
        format!("{setting} is not an http, https or socks5 URL (percent-encode any special character in a password)")
    })
}

/// An `@` that is left over is part of a password.
fn is_supported(proxy: &Uri) -> bool {
    let is_socks4 = proxy.scheme_str().is_some_and(|scheme| scheme.starts_with("socks4"));
    !is_socks4 && proxy.authority().is_some_and(|authority| !authority.as_str().contains('@'))
}

fn is_plain(server: &Uri) -> bool {
    server.scheme_str() == Some("http")
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// `NO_PROXY`, less the forms that Go and the matcher read differently: `HOST:PORT`, `*.DOMAIN`, `*` for addresses,
/// and `.DOMAIN`, which in Go leaves out the domain itself.
fn exempt_hosts(list: &str, server: &Uri) -> String {
    let port = format!(":{}", server.port_u16().unwrap_or(if is_plain(server) { 80 } else { 443 }));
    let entries = list.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    let hosts = entries.map(|entry| match entry.strip_suffix(&port).unwrap_or(entry) {
        _ if entry == "*" => "*,0.0.0.0/0,::/0",
        host if host.starts_with("*.") => host.trim_start_matches('*'),
        host => host.trim_matches(['[', ']']),
    });
    let own_subdomains = format!(".{}", server.host().unwrap_or_default());
    hosts.filter(|host| !host.eq_ignore_ascii_case(&own_subdomains)).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    fn chosen(server: &str, proxy_url: Option<&str>, variables: &[(&str, &str)]) -> Result<Option<String>, String> {
        let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
        Ok(choose(&server.parse().unwrap(), proxy_url, variable)?.map(|proxy| proxy.uri().to_string()))
    }

    #[rstest]
    #[case("https://api.milo.test", "milo.test", false)]
    #[case("https://api.milo.test", " other , .MILO.test,", false)]
    #[case("https://api.milo.test", "*.milo.test", false)]
    #[case("https://api.milo.test", "milo.test:443", false)]
    #[case("https://api.milo.test:6443", "milo.test:443", true)]
    #[case("https://milo.test", ".milo.test", true)]
    #[case("https://milo.test", "*.Milo.test:443", true)]
    #[case("https://milo.test", ".milo.test,milo.test", false)]
    #[case("https://api.milo.test", "*milo.test", true)]
    #[case("https://notmilo.test", "milo.test", true)]
    #[case("https://192.0.2.1", "192.0.2.0/24", false)]
    #[case("https://192.0.2.1", "*", false)]
    #[case("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", false)]
    #[case("https://127.0.0.1", "", false)]
    #[case("http://api.milo.test", "", false)]
    fn no_proxy_is_read_as_go_reads_it(#[case] server: &str, #[case] no_proxy: &str, #[case] is_proxied: bool) {
        let variables = [("https_proxy", "proxy.test:3128"), ("no_proxy", no_proxy)];
        assert_eq!(chosen(server, None, &variables), Ok(is_proxied.then(|| "http://proxy.test:3128/".into())));
    }

    #[test]
    fn the_kubeconfigs_proxy_wins_and_loses_its_password() {
        let variables = [("HTTPS_PROXY", "other.test"), ("NO_PROXY", "*")];
        let proxy = chosen("https://127.0.0.1", Some("socks5://user:secret@proxy.test:1080"), &variables);
        assert_eq!(proxy, Ok(Some("socks5://proxy.test:1080/".into())));
    }

    #[rstest]
    fn a_bad_url_is_not_quoted(
        #[values(
            "ftp://u:secret@p.test",
            "socks4://u:secret@p.test",
            "http://u:se cret@p.test",
            "http://u:a@secret@p.test"
        )]
        url: &str,
    ) {
        let error = chosen("https://api.milo.test", Some(url), &[]).unwrap_err();
        assert!(error.contains("proxy-url") && !error.contains("cret"), "{error}");
    }
}
