//! A stand-in for someone's HTTP API, on loopback.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::thread::JoinHandle;

use super::*;

pub struct Asked {
    pub method: String,
    pub path: String,
    pub head: String,
    /// Null unless it is JSON.
    pub body: Value,
}

pub struct StandIn {
    pub url: String,
    thread: Option<JoinHandle<()>>,
}

impl StandIn {
    pub fn start(mut answer: impl FnMut(Asked) -> (u16, Vec<u8>) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let thread = std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let Ok((head, body)) = read_request(&client) else { break };
                let [method, path] = [0, 1].map(|word| head.split(' ').nth(word).unwrap().to_owned());
                let (code, body) =
                    answer(Asked { method, path, head, body: serde_json::from_slice(&body).unwrap_or_default() });
                let head =
                    format!("HTTP/1.1 {code} Reply\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len());
                // A client may hang up on seeing the status.
                let _ = client.write_all(&[head.into_bytes(), body].concat());
            }
        });
        Self { url, thread: Some(thread) }
    }
}

pub fn json_reply(code: u16, body: Value) -> (u16, Vec<u8>) {
    (code, body.to_string().into())
}

impl Drop for StandIn {
    fn drop(&mut self) {
        // A connection with no request ends the loop.
        drop(TcpStream::connect(self.url.trim_start_matches("http://")));
        let has_failed = self.thread.take().unwrap().join().is_err();
        assert!(!has_failed || std::thread::panicking(), "the stand-in failed");
    }
}
