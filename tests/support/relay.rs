//! A forward proxy on loopback that speaks HTTP CONNECT and SOCKS5. Whatever host it is asked for,
//! it connects to one port on loopback.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};

use base64::prelude::*;

use super::*;

pub struct Relay {
    pub port: u16,
    /// The `USER:PASSWORD` of each connection.
    logins: Arc<Mutex<Vec<String>>>,
}

impl Relay {
    pub fn to(upstream: u16) -> Self {
        let relay = Self { port: free_port(), logins: Arc::default() };
        let listener = TcpListener::bind(("127.0.0.1", relay.port)).unwrap();
        let logins = Arc::downgrade(&relay.logins);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| logins.strong_count() > 0) {
                let logins = logins.clone();
                std::thread::spawn(move || serve(client, upstream, &logins));
            }
        });
        relay
    }

    /// The distinct logins since the last call. None means that nobody came.
    pub fn take_logins(&self) -> Vec<String> {
        let mut logins = std::mem::take(&mut *self.logins.lock().unwrap());
        logins.dedup();
        logins
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.logins = Arc::default();
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn serve(mut client: TcpStream, upstream: u16, logins: &Weak<Mutex<Vec<String>>>) -> io::Result<()> {
    let mut first = [0];
    client.peek(&mut first)?;
    let login = if first == [5] { greet_socks(&mut client)? } else { greet_http(&mut client)? };
    logins.upgrade().inspect(|logins| logins.lock().unwrap().push(login));
    let server = TcpStream::connect(("127.0.0.1", upstream))?;
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    };
    std::thread::scope(|scope| {
        scope.spawn(|| pump(&client, &server));
        pump(&server, &client)
    })
}

fn greet_http(client: &mut TcpStream) -> io::Result<String> {
    let (head, _) = read_request(&*client)?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let encoded = head.lines().find_map(|line| Some(line.split_once("uthorization: Basic ")?.1)).unwrap_or_default();
    Ok(String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap())
}

/// Only with a password, and for a host that is given by name.
fn greet_socks(client: &mut TcpStream) -> io::Result<String> {
    take(client, 1)?;
    counted(client)?;
    client.write_all(&[5, 2])?;
    take(client, 1)?;
    let login = [counted(client)?, counted(client)?].join(&b':');
    client.write_all(&[1, 0])?;
    take(client, 4)?;
    counted(client)?;
    take(client, 2)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(String::from_utf8(login).unwrap())
}

fn take(client: &mut TcpStream, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    client.read_exact(&mut bytes).map(|()| bytes)
}

/// Bytes that follow their number.
fn counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let count = take(client, 1)?[0];
    take(client, count.into())
}
