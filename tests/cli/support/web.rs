//! An HTTP server on loopback whose mind is a closure, and a user who signs in with a browser.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use reqwest::Url;
use serde_json::Value;

use super::Ran;

pub struct Request {
    pub method: String,
    pub url: Url,
    /// By their names in lower case.
    pub headers: HashMap<String, String>,
    pub body: String,
}

/// A status, further header lines and a body.
pub type Response = (u16, String, String);

pub fn json_response(status: u16, body: Value) -> Response {
    (
        status,
        "content-type: application/json\r\n".into(),
        body.to_string(),
    )
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// From the query or the form, and else empty.
    pub fn field(&self, name: &str) -> String {
        let form = Url::parse(&format!("x:?{}", self.body)).unwrap();
        let found = self
            .url
            .query_pairs()
            .chain(form.query_pairs())
            .find(|(key, _)| key == name);
        found.map(|(_, value)| value.into()).unwrap_or_default()
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

/// The first line, the headers and the body of a request or a response.
fn read_message(stream: &TcpStream) -> Option<(String, HashMap<String, String>, String)> {
    let mut input = BufReader::new(stream);
    let mut lines = input
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|l| !l.is_empty());
    let first = lines.next()?;
    let header = |line: String| {
        line.split_once(": ")
            .map(|(k, v)| (k.to_lowercase(), v.into()))
    };
    let headers: HashMap<String, String> = lines.filter_map(header).collect();
    let mut body = String::new();
    let length = headers
        .get("content-length")
        .map_or(0, |length| length.parse().unwrap());
    input.take(length).read_to_string(&mut body).ok()?;
    Some((first, headers, body))
}

/// Gives the origin at which it serves.
pub fn serve_http(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let base = Url::parse(&origin).unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (answer, base) = (answer.clone(), base.clone());
            std::thread::spawn(move || {
                let (first, headers, body) = read_message(&stream)?;
                let mut words = first.split(' ');
                let (method, url) = (words.next()?.into(), base.join(words.next()?).ok()?);
                let (status, headers, body) = answer(&Request {
                    method,
                    url,
                    headers,
                    body,
                });
                let length = body.len();
                let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}");
                write!(stream, "{head}content-length: {length}\r\n\r\n{body}").ok()
            });
        }
    });
    origin
}

/// Opens a page on this machine, and tells where it redirects.
pub fn open_page(address: &str) -> Option<String> {
    let url = Url::parse(address).unwrap();
    assert!(
        ["127.0.0.1", "localhost"].contains(&url.host_str().unwrap()),
        "{address}"
    );
    let (host, query) = (url.authority(), url.query().unwrap_or_default());
    let mut stream = TcpStream::connect(host).unwrap();
    let request = format!(
        "GET {}?{query} HTTP/1.1\r\nhost: {host}\r\n\r\n",
        url.path()
    );
    stream.write_all(request.as_bytes()).unwrap();
    read_message(&stream).unwrap().1.remove("location")
}

/// Runs a `login`, and has `user` act on the address that it prints.
pub fn log_in_by(command: &mut Command, user: impl FnOnce(&str, &mut Child)) -> Ran {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    let mut lines = stderr
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .inspect(|l| said += &format!("{l}\n"));
    if let Some(address) = lines.find(|line| line.starts_with("http")) {
        user(&address, &mut child);
    }
    stderr.read_to_string(&mut said).unwrap();
    std::process::Output {
        stderr: said.into(),
        ..child.wait_with_output().unwrap()
    }
    .into()
}

/// The same with a browser, which follows each redirect.
pub fn log_in(command: &mut Command) -> Ran {
    log_in_by(command, |address, _| {
        let pages = std::iter::successors(Some(address.to_owned()), |page| open_page(page));
        assert!(
            pages.last().unwrap().contains("/callback"),
            "{address} led nowhere"
        );
    })
}
