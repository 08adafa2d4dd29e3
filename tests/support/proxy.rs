//! Sits between an operator and a real API server, to make requests fail.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Pass,
    Status(u16),
    /// 200, with this JSON.
    Answer(&'static str),
    /// 200, with a text that has no end.
    Endless,
    /// 429, with this many seconds in `Retry-After`.
    Throttle(u64),
    /// Forwarded after this long.
    Delay(Duration),
    /// Never forwarded and never answered.
    Hang,
    Cut,
    /// Forwarded at once, and answered after this long.
    DelayReply(Duration),
    /// Forwarded, and then cut.
    LoseReply,
    /// Forwarded at once, and cut after this long.
    LoseReplyAfter(Duration),
}

type Rule = Box<dyn FnMut(&str) -> Fault + Send>;

struct State {
    upstream: u16,
    tls: Arc<rustls::ClientConfig>,
    /// Clients send no credential over plain http, so the proxy adds it.
    token: Mutex<String>,
    rule: Mutex<Rule>,
    caused: Mutex<Vec<Fault>>,
    /// Connections from before a change of either counter go silent, or are closed.
    silenced: AtomicU64,
    cut: AtomicU64,
    stopped: AtomicBool,
}

pub struct Proxy {
    port: u16,
    state: Arc<State>,
}

impl Proxy {
    pub fn to(cluster: &Cluster) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(cluster.authority.pem().as_bytes()).unwrap()).unwrap();
        #[expect(deprecated, reason = "ring is the only provider linked")]
        let tls = rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth().into();
        let (silenced, cut, stopped) = Default::default();
        let state = Arc::new(State {
            upstream: cluster.port,
            tls,
            token: Mutex::default(),
            rule: Mutex::new(Box::new(|_| Fault::Pass)),
            caused: Mutex::default(),
            silenced,
            cut,
            stopped,
        });
        let (port, shared) = (free_port(), state.clone());
        let listener = TcpListener::bind(("127.0.0.1", port)).unwrap();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !shared.stopped.load(SeqCst)) {
                let state = shared.clone();
                std::thread::spawn(move || state.relay(client));
            }
        });
        Self { port, state }
    }

    /// The `cluster` of a kubeconfig. Requests to it reach the server as `user`.
    pub fn address_for(&self, user: &Value) -> Value {
        *self.state.token.lock().unwrap() = text(&user["token"]);
        json!({"server": format!("http://127.0.0.1:{}", self.port)})
    }

    /// `rule` sees each new request's first line, such as `PATCH /api/v1/...`.
    pub fn set(&self, rule: impl FnMut(&str) -> Fault + Send + 'static) {
        *self.state.rule.lock().unwrap() = Box::new(rule);
    }

    /// Whether a rule has ever chosen `fault`. A rule that matches no request would test nothing.
    pub fn has_caused(&self, fault: Fault) -> bool {
        self.state.caused.lock().unwrap().contains(&fault)
    }

    /// Passes all requests, and returns a function that gives their first lines from now on.
    pub fn record(&self) -> impl Fn() -> Vec<String> + use<> {
        let lines = Arc::new(Mutex::new(Vec::new()));
        let recorded = lines.clone();
        self.set(move |line| {
            recorded.lock().unwrap().push(line.to_owned());
            Fault::Pass
        });
        move || lines.lock().unwrap().clone()
    }

    /// Closes the open connections, which are mostly watches.
    pub fn cut_open(&self) {
        self.state.cut.fetch_add(1, SeqCst);
    }

    /// Open connections, and new ones until [`Self::heal`], go silent for good.
    pub fn black_hole(&self) {
        self.set(|_| Fault::Hang);
        self.state.silenced.fetch_add(1, SeqCst);
    }

    pub fn heal(&self) {
        self.set(|_| Fault::Pass);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.stopped.store(true, SeqCst);
        self.cut_open();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// Whether a request's first line asks for a whole collection, in either way.
pub fn is_list(line: &str) -> bool {
    line.contains("limit=250") || line.contains("sendInitialEvents=true")
}

/// The head and body of one HTTP/1 request.
pub fn read_request(client: impl Read) -> io::Result<(String, Vec<u8>)> {
    let (mut reader, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).map(|()| (head, body))
}

pub fn write_response(mut client: impl Write, code: u16, body: &Value) -> io::Result<()> {
    let body = body.to_string();
    write!(client, "HTTP/1.1 {code} Reply\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

impl State {
    fn relay(&self, mut client: TcpStream) -> io::Result<()> {
        let (silenced, cut) = (self.silenced.load(SeqCst), self.cut.load(SeqCst));
        client.set_nodelay(true)?;
        let (head, body) = read_request(&client)?;
        let fault = (self.rule.lock().unwrap())(head.lines().next().unwrap());
        self.caused.lock().unwrap().push(fault);
        match fault {
            Fault::Cut => return Ok(()),
            Fault::Hang => return client.read(&mut [0]).map(drop),
            Fault::Status(code) => {
                return write_response(&client, code, &json!({"kind": "Status", "code": code, "message": "injected"}));
            }
            Fault::Answer(json) => return write_response(&client, 200, &serde_json::from_str(json).unwrap()),
            Fault::Endless => {
                write!(client, "HTTP/1.1 200 Reply\r\nconnection: close\r\n\r\n{{\"a")?;
                return io::copy(&mut io::repeat(b'a').take(200 << 20), &mut client).map(drop);
            }
            Fault::Throttle(seconds) => {
                return write!(
                    client,
                    "HTTP/1.1 429 Reply\r\nconnection: close\r\nretry-after: {seconds}\r\n\r\nslow down"
                );
            }
            Fault::Delay(pause) => std::thread::sleep(pause),
            Fault::Pass | Fault::DelayReply(_) | Fault::LoseReply | Fault::LoseReplyAfter(_) => {}
        }
        let connection = rustls::ClientConnection::new(self.tls.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
        let mut server = rustls::StreamOwned::new(connection, TcpStream::connect(("127.0.0.1", self.upstream))?);
        server.sock.set_nodelay(true)?;
        let added = format!("\r\nconnection: close\r\nauthorization: Bearer {}\r\n", self.token.lock().unwrap());
        server.write_all(&[head.replacen("\r\n", &added, 1).as_bytes(), &body].concat())?;
        server.flush()?;
        if let Fault::DelayReply(pause) | Fault::LoseReplyAfter(pause) = fault {
            std::thread::sleep(pause);
        }
        server.sock.set_read_timeout(Some(Duration::from_millis(100)))?;
        let loses_reply = matches!(fault, Fault::LoseReply | Fault::LoseReplyAfter(_));
        let mut buffer = [0; 16_384];
        loop {
            let read = server.read(&mut buffer);
            match read {
                _ if self.cut.load(SeqCst) != cut => return Ok(()),
                _ if self.silenced.load(SeqCst) != silenced => return client.read(&mut [0]).map(drop),
                Ok(length) if length == 0 || loses_reply => return Ok(()),
                Ok(length) => client.write_all(&buffer[..length])?,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
    }
}
