//! A kubeconfig that kubectl accepts works, or stops the operator with its cause and fix.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::*;
use rstest::rstest;

use crate::milo::inline;
use crate::support::helm::milo_manifests;
use crate::support::pki::{Authority, Pair};
use crate::support::relay::Relay;
use crate::support::*;

const SECRET: &str = "do-not-show";

/// One server that is both the host and Milo, with more certificates under the names in `SERVER_NAMES`.
struct Bench {
    cluster: Cluster,
    folder: tempfile::TempDir,
}

const SERVER_NAMES: [(&str, &str); 3] = [
    ("self-signed.test", "rsa:2048"),
    ("p384.test", "ec -pkeyopt ec_paramgen_curve:P-384"),
    ("p521.test", "ec -pkeyopt ec_paramgen_curve:P-521"),
];

fn openssl(folder: &Path, line: &str) -> String {
    run(tool("openssl").current_dir(folder).args(line.split(' ')))
}

impl Bench {
    fn start(gates: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let flags = SERVER_NAMES.map(|(name, key)| {
            let names =
                format!("-subj /CN={name} -addext subjectAltName=DNS:{name} -addext basicConstraints=critical,CA:TRUE");
            openssl(
                folder.path(),
                &format!("req -x509 -noenc -newkey {key} -keyout {name}.key -out {name}.crt {names}"),
            );
            let path = folder.path().join(name);
            format!("--tls-sni-cert-key={0}.crt,{0}.key", path.display())
        });
        let cluster = Cluster::start_with(&flags.each_ref().map(String::as_str));
        std::fs::write(folder.path().join("ca.crt"), cluster.authority.pem()).unwrap();
        std::fs::write(folder.path().join("ca.key"), cluster.authority.key()).unwrap();
        cluster.namespace("milo-system");
        cluster.apply(&milo_manifests(), &["--server-side"]);
        cluster.install(merged(only(gates), json!({"milo": {"kubeconfigPath": "/replaced"}})));
        Self { cluster, folder }
    }

    fn user(&self) -> Value {
        inline(&self.cluster.authority.issue(MILO_USER, 3600))
    }

    /// An X.509 version 1 certificate, for the key that `make_key` prints.
    fn user_from_openssl(&self, make_key: &str) -> Value {
        let key = openssl(self.folder.path(), make_key);
        std::fs::write(self.folder.path().join("user.key"), &key).unwrap();
        let sign =
            format!("req -x509v1 -config /dev/null -key user.key -subj /CN={MILO_USER} -CA ca.crt -CAkey ca.key");
        let certificate = openssl(self.folder.path(), &sign);
        let (_, pem) = x509_parser::pem::parse_x509_pem(certificate.as_bytes()).unwrap();
        assert_eq!(pem.parse_x509().unwrap().version(), x509_parser::x509::X509Version::V1);
        inline(&Pair { certificate, key })
    }

    /// With `address` over the server's usual one.
    fn file(&self, address: Value, user: Value) -> PathBuf {
        self.cluster.write("kubeconfig", kubeconfig(merged(self.cluster.address(), address), user, "milo-system"))
    }

    fn trusting_only(&self, name: &str) -> Value {
        let pem = std::fs::read(self.folder.path().join(format!("{name}.crt"))).unwrap();
        json!({"tls-server-name": name, "certificate-authority-data": BASE64_STANDARD.encode(pem)})
    }

    fn kubectl_accepts(&self, file: &Path, variables: &[(&str, &str)]) -> bool {
        let mut kubectl = tool("kubectl");
        kubectl.env_clear().envs(variables.iter().copied()).env("KUBECONFIG", file);
        attempt(kubectl.args(["get", "--raw", VENDORS, "--request-timeout=10s"])).is_ok()
    }

    fn spawn(&self, file: &Path, variables: &[(&str, &str)]) -> Operator {
        let mut launch = self.cluster.launch().arg(format!("--milo-kubeconfig={}", file.display()));
        launch.variables.extend(variables.iter().map(|(name, value)| (name.to_string(), value.to_string())));
        launch.arg("--log-level=trace").spawn()
    }

    fn assert_works(&self, case: &str, file: &Path, variables: &[(&str, &str)]) {
        let mut operator = self.spawn(file, variables);
        until(case, || {
            assert_eq!(operator.exited(), None, "{case}");
            operator.metric("objects_not_ready{controller=\"Compliance\"}").is_some()
        });
        assert!(!operator.log().contains(SECRET), "{case}");
        operator.stop();
    }

    fn assert_stops(&self, file: &Path, parts: &[&str]) {
        let mut operator = self.spawn(file, &[]);
        assert_eq!(operator.exit_code(), Some(1), "{parts:?}");
        let log = operator.log();
        let error = log.lines().find(|line| line.contains("ERROR")).unwrap();
        parts.iter().chain(&["--milo-kubeconfig"]).for_each(|part| assert_has(error, part));
        assert!(!log.contains(SECRET), "{log}");
    }
}

fn wrapped(data: &Value) -> String {
    text(data).as_bytes().chunks(64).map(|line| format!("{}\r\n", String::from_utf8_lossy(line))).collect()
}

#[test]
fn keys_certificates_and_addresses_that_kubectl_accepts_work_or_name_their_fix() {
    let bench = Bench::start(&["Compliance"]);
    let cluster = &bench.cluster;
    let with_user = |user| bench.file(json!({}), user);
    let with_address = |address| bench.file(address, bench.user());
    let pair = cluster.authority.issue(MILO_USER, 3600);
    let both = cluster.write("both.pem", format!("Bag Attributes\r\n{}{}", pair.key, pair.certificate));
    let bundle =
        format!("# ours\n-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n{}", cluster.authority.pem());
    let folded: Value =
        bench.user().as_object().unwrap().iter().map(|(key, data)| (key.clone(), wrapped(data))).collect();
    let working = [
        ("X.509 version 1", with_user(bench.user_from_openssl("genrsa -traditional 2048"))),
        ("a key after EC PARAMETERS", with_user(bench.user_from_openssl("ecparam -name secp384r1 -genkey"))),
        ("an Ed25519 key", with_user(bench.user_from_openssl("genpkey -algorithm ed25519"))),
        ("one file for certificate and key", with_user(json!({"client-certificate": both, "client-key": both}))),
        (
            "empty fields",
            with_user(merged(bench.user(), json!({"token": "", "tokenFile": "", "client-key": "", "as": ""}))),
        ),
        (
            "wrapped base64",
            bench.file(
                json!({"certificate-authority-data": wrapped(&cluster.address()["certificate-authority-data"])}),
                folded,
            ),
        ),
        ("a server that is its own CA", with_address(bench.trusting_only("self-signed.test"))),
        ("a server with a P-384 key", with_address(bench.trusting_only("p384.test"))),
        ("junk in the CA bundle", with_address(json!({"certificate-authority-data": BASE64_STANDARD.encode(bundle)}))),
        ("a slash after the port", with_address(json!({"server": format!("{}/", cluster.url), "tls-server-name": ""}))),
        ("no verification", with_address(json!({"certificate-authority-data": "", "insecure-skip-tls-verify": true}))),
    ];
    for (case, file) in working {
        assert!(bench.kubectl_accepts(&file, &[]), "{case}");
        bench.assert_works(case, &file, &[]);
    }

    let with_password = json!({"server": format!("https://user:{SECRET}@127.0.0.1:{}", cluster.port)});
    let unsupported = [
        (with_address(with_password), ["password", "move that"]),
        (with_user(bench.user_from_openssl("ecparam -name secp521r1 -genkey")), ["client-key", "P-256"]),
        (with_address(bench.trusting_only("p521.test")), ["cannot be trusted", "P-256"]),
    ];
    for (file, parts) in unsupported {
        assert!(bench.kubectl_accepts(&file, &[]), "{parts:?}");
        bench.assert_stops(&file, &parts);
    }

    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": "/bin/sh", "args": ["-c", format!("echo {SECRET}; exit 1")]});
    let another_ca = json!({"certificate-authority-data": BASE64_STANDARD.encode(Authority::new().pem())});
    let expired = cluster.authority.issue(MILO_USER, 0);
    let issued = std::time::Instant::now();
    until("the certificate to expire", || issued.elapsed().as_secs() >= 2);
    let wrong = [
        (with_user(inline(&expired)), ["client-certificate has expired", "renew"]),
        (with_address(another_ca), ["cannot be trusted", "the CA that signed"]),
        (with_address(json!({"tls-server-name": "other.test"})), ["cannot be trusted", "tls-server-name"]),
        (
            with_user(merged(bench.user(), json!({"client-key-data": BASE64_STANDARD.encode(&pair.key)}))),
            ["client-key", "not the key"],
        ),
        (with_user(json!({"token": format!("{SECRET}\n{SECRET}")})), ["token", "line break"]),
        (with_user(json!({"exec": plugin})), ["exec plugin", "use a token"]),
        (with_address(json!({"proxy-url": format!("ftp://user:{SECRET}@127.0.0.1:1")})), ["proxy-url", "socks5"]),
    ];
    for (file, parts) in wrong {
        assert!(!bench.kubectl_accepts(&file, &[]), "{parts:?}");
        bench.assert_stops(&file, &parts);
    }
    let stranger = format!("--milo-kubeconfig={}", with_user(json!({"token": SECRET})).display());
    let mut without_a_lease = cluster.launch().arg(stranger).arg("--leader-elect=false").spawn();
    assert_eq!(without_a_lease.exit_code(), Some(1));
    assert_has(without_a_lease.log(), "does not accept the credentials");
}

#[test]
fn a_proxy_is_used_just_when_kubectl_uses_it_and_its_password_is_never_logged() {
    let bench = Bench::start(&["Compliance"]);
    let relay = Relay::to(bench.cluster.port);
    let login = format!("user:{SECRET}");
    let [http, socks] = ["http", "socks5"].map(|scheme| format!("{scheme}://{login}@127.0.0.1:{}", relay.port));
    let address = |host: &str| json!({"server": format!("https://{host}:{}", bench.cluster.port), "tls-server-name": "127.0.0.1"});
    let named = bench.file(address("api.milo.test"), bench.user());
    let through = |url: &str| bench.file(merged(address("api.milo.test"), json!({"proxy-url": url})), bench.user());
    let cases = [
        ("an HTTP proxy-url", through(&http), vec![("NO_PROXY", "*")], true),
        ("a SOCKS5 proxy-url", through(&socks), vec![], true),
        ("a variable", named.clone(), vec![("https_proxy", &*http), ("NO_PROXY", "lo.test,,192.0.2.0/24")], true),
        ("loopback", bench.file(json!({}), bench.user()), vec![("HTTPS_PROXY", &*http)], false),
    ];
    for (case, file, variables, is_proxied) in cases {
        let expected = Vec::from_iter(is_proxied.then(|| login.clone()));
        assert!(bench.kubectl_accepts(&file, &variables), "{case}");
        assert_eq!(relay.take_logins(), expected, "{case}");
        bench.assert_works(case, &file, &variables);
        assert_eq!(relay.take_logins(), expected, "{case}");
    }

    // Only the relay knows this reserved name, so a client that goes past it fails.
    let exempt = [("HTTPS_PROXY", &*http), ("NO_PROXY", "milo.test")];
    assert!(!bench.kubectl_accepts(&named, &exempt));
    bench.spawn(&named, &exempt).await_log("unreachable");
    assert_eq!(relay.take_logins(), [""; 0]);
}

#[test]
fn an_untrusted_milo_fails_readiness_but_stops_no_revocation_and_can_be_mended() {
    let bench = Bench::start(&["Compliance", "IdentityMappings"]);
    let cluster = &bench.cluster;
    let file =
        bench.file(json!({"certificate-authority-data": BASE64_STANDARD.encode(Authority::new().pem())}), bench.user());
    let operator = bench.spawn(&file, &[]);
    operator.await_log("cannot be trusted");
    let leaver = path_of(&cluster.reaches(&cluster.create(mapping("leaver")), "True Mapped"));
    cluster.delete(&leaver);
    until("the revocation", || !has_role(&cluster.map_roles(), "leaver"));
    assert_eq!((operator.probe("/readyz"), operator.probe("/healthz")), (503, 200));
    std::fs::rename(bench.file(json!({}), bench.user()), &file).unwrap();
    cluster.reaches(&cluster.create(vendor("a")), "True Reconciled");
    assert_eq!(operator.probe("/readyz"), 200);
}

/// The head of the first request that `client` sends with a kubeconfig, and what it says when that is refused.
fn first_request(mut client: Command, scheme: &str, user: &Value) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = json!({"server": format!("{scheme}{}", listener.local_addr().unwrap())});
    let file = folder.path().join("kubeconfig");
    std::fs::write(&file, kubeconfig(address, user.clone(), "default").to_string()).unwrap();
    let mut process = Process::spawn(client.env_clear().env("KUBECONFIG", file), folder.path().join("log"));
    let mut heads = Vec::new();
    until("an exit", || {
        if let Ok((connection, _)) = listener.accept() {
            heads.push(read_request(&connection).unwrap().0);
            write_response(&connection, 401, &json!({"kind": "Status", "code": 401})).unwrap();
        }
        process.exited().is_some()
    });
    (heads.remove(0).to_lowercase(), process.log())
}

#[rstest]
fn no_credential_is_sent_over_plain_http(#[values("http://", "HTTP://", "")] scheme: &str
) {
    let version = "client.authentication.k8s.io/v1beta1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": SECRET}});
    let exec = json!({"apiVersion": version, "command": "/bin/sh", "args": ["-c", format!("echo '{credential}'")]});
    let command = |mut program: Command, arguments: &[&str]| {
        program.args(arguments);
        program
    };
    for user in [json!({"token": SECRET}), json!({"username": "a", "password": SECRET}), json!({"exec": exec})] {
        let (head, _) = first_request(command(tool("kubectl"), &["get", "--raw", "/api"]), scheme, &user);
        assert!(!head.contains("authorization"), "kubectl sent {head}");
        let flags = ["--health-probe-bind-address=0", "--leader-elect=false"];
        let operator = command(Command::new(env!("CARGO_BIN_EXE_gitops-operator")), &flags);
        let plugin = command(Command::new(env!("CARGO_BIN_EXE_kubectl-gitops")), &["access"]);
        for client in [operator, plugin] {
            let (head, log) = first_request(client, scheme, &user);
            assert!(!head.contains("authorization"), "{head}");
            assert_has(log, "no credential is sent over plain http");
        }
    }
}
