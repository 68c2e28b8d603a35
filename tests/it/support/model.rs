//! A scripted model behind a real HTTP listener. It runs on its own threads, so it serves
//! synchronous and asynchronous tests alike.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

const TICK: Duration = Duration::from_millis(20);

/// One request, as the model received it.
#[derive(Debug, Clone)]
pub struct Seen {
    /// How many came before it, health probes aside.
    pub number: usize,
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    pub bytes: usize,
    pub at: Instant,
}

impl Seen {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.filter_map(|tool| tool["function"]["name"].as_str()).collect()
    }

    /// The text of every message.
    pub fn text(&self) -> String {
        let texts = self.messages().iter().filter_map(|message| message["content"].as_str());
        texts.collect::<Vec<_>>().join("\n")
    }

    pub fn tool_results(&self) -> Vec<&str> {
        let results = self.messages().iter().filter(|message| message["role"] == "tool");
        results.filter_map(|message| message["content"].as_str()).collect()
    }

    /// The id, such as `E7`, of the last evidence shown whose heading or digest holds `text`.
    pub fn evidence_with(&self, text: &str) -> Option<String> {
        let prompt = format!("\n{}", self.text());
        let blocks = prompt.split("\n[E").skip(1);
        let block = blocks.filter(|block| block.contains(text)).last()?;
        Some(format!("E{}", block.split_once(']')?.0))
    }

    /// Whether it is the request by which an open breaker tests for recovery.
    pub fn is_probe(&self) -> bool {
        self.text() == "Reply with OK."
    }
}

#[derive(Debug, Clone)]
pub enum Reply {
    /// Text, then tool calls as names with their raw arguments.
    Turn(String, Vec<(String, String)>),
    /// Each value is sent as one `data:` event, with nothing added.
    Events(Vec<Value>),
    /// A status, further header lines that each end in CRLF, and a body.
    Http(u16, String, String),
    /// Closes the connection without a byte.
    Reset,
    /// Accepts the request and says nothing.
    Hang,
    /// Streams this text, then closes with no finish reason.
    CutAfter(String),
    /// Streams this text, then falls silent.
    StallAfter(String),
    /// Sends SSE comments for ever.
    KeepAlive,
    /// Sends one event that never ends, a byte at a time.
    Drip,
    /// Streams text for ever.
    Endless,
    /// Sends bytes that are neither SSE nor UTF-8.
    Garbage,
    Delayed(Duration, Box<Reply>),
}

impl Reply {
    pub fn say(text: impl ToString) -> Self {
        Self::Turn(text.to_string(), Vec::new())
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self::say("").and_call(tool, arguments)
    }

    /// Adds a call to the same step. `arguments` need not be valid JSON.
    pub fn and_call(self, tool: &str, arguments: impl ToString) -> Self {
        let Self::Turn(text, mut calls) = self else { panic!("only a turn can call a tool") };
        calls.push((tool.to_owned(), arguments.to_string()));
        Self::Turn(text, calls)
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::Http(status, String::new(), json!({"error": {"message": message}}).to_string())
    }

    pub fn rate_limited(retry_after_seconds: u32) -> Self {
        let body = json!({"error": {"message": "Rate limit reached"}}).to_string();
        Self::Http(429, format!("Retry-After: {retry_after_seconds}\r\n"), body)
    }

    /// A login page, with status 200.
    pub fn html() -> Self {
        let page = "<html><body>Sign in</body></html>".to_owned();
        Self::Http(200, "Content-Type: text/html\r\n".to_owned(), page)
    }

    pub fn after(self, delay: Duration) -> Self {
        Self::Delayed(delay, Box::new(self))
    }

    /// One of each way to fail on the wire.
    pub fn faults() -> Vec<Self> {
        vec![
            Self::Reset,
            Self::Hang,
            Self::CutAfter("The cause is".to_owned()),
            Self::StallAfter("The cause is".to_owned()),
            Self::KeepAlive,
            Self::Drip,
            Self::Endless,
            Self::Garbage,
            Self::html(),
            Self::rate_limited(3600),
            Self::error(500, "internal error"),
            Self::error(401, "bad key"),
        ]
    }
}

pub struct Model {
    /// The base URL, for `--llm`.
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    decide: Box<dyn Fn(&Seen) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Seen>>,
    stopped: AtomicBool,
}

impl Model {
    /// Gives these replies in order, and the last one from then on.
    pub fn script(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies: Vec<_> = replies.into_iter().collect();
        Self::with(move |seen| replies[seen.number.min(replies.len() - 1)].clone())
    }

    /// Decides each reply from its request. Health probes reach `decide` too, but are not counted.
    pub fn with(decide: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let shared = Arc::new(Shared {
            decide: Box::new(decide),
            requests: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let serving = Arc::clone(&shared);
        thread::spawn(move || {
            while serving.is_running() {
                match (listener.accept(), Arc::clone(&serving)) {
                    (Ok((stream, _)), shared) => drop(thread::spawn(move || shared.serve(stream))),
                    (Err(_), _) => thread::sleep(TICK / 4),
                }
            }
        });
        Self { url, shared }
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// The flags that make it the provider named `primary`.
    pub fn flags(&self) -> [&str; 4] {
        ["--llm", &self.url, "--model", "scripted"]
    }

    /// Its `[[provider]]` table. Further keys can follow.
    pub fn toml(&self, name: &str) -> String {
        format!("[[provider]]\nname = \"{name}\"\nurl = \"{}\"\nmodel = \"scripted\"\n", self.url)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::Relaxed);
    }
}

impl Shared {
    fn is_running(&self) -> bool {
        !self.stopped.load(Ordering::Relaxed)
    }

    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nonblocking(false)?;
        let mut seen = read_request(&stream)?;
        let mut requests = self.requests.lock().unwrap();
        seen.number = requests.len();
        if !seen.is_probe() {
            requests.push(seen.clone());
        }
        drop(requests);
        self.send(&mut stream, (self.decide)(&seen), &seen)
    }

    fn send(&self, stream: &mut TcpStream, reply: Reply, seen: &Seen) -> io::Result<()> {
        if !matches!(reply, Reply::Http(..) | Reply::Reset | Reply::Hang | Reply::Delayed(..)) {
            stream.write_all(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n",
            )?;
        }
        match reply {
            Reply::Turn(text, calls) => {
                send_events(stream, words(&text).chain(ending(&calls, seen)))?;
                stream.write_all(b"data: [DONE]\n\n")
            }
            Reply::Events(events) => send_events(stream, events),
            Reply::Http(status, headers, body) => write!(
                stream,
                "HTTP/1.1 {status} Scripted\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            ),
            Reply::Reset => Ok(()),
            Reply::Hang => self.repeat(stream, "", TICK),
            Reply::CutAfter(text) => send_events(stream, words(&text)),
            Reply::StallAfter(text) => {
                send_events(stream, words(&text))?;
                self.repeat(stream, "", TICK)
            }
            Reply::KeepAlive => self.repeat(stream, ": still working\n\n", TICK),
            Reply::Drip => self.repeat(stream, "d", TICK),
            Reply::Endless => {
                let event = format!("data: {}\n\n", delta(json!({"content": "more ".repeat(200)})));
                self.repeat(stream, &event, Duration::ZERO)
            }
            Reply::Garbage => stream.write_all(b"data: \xff\xfe{{\x00\x1b[2J\n\n"),
            Reply::Delayed(delay, reply) => {
                thread::sleep(delay);
                self.send(stream, *reply, seen)
            }
        }
    }

    fn repeat(&self, stream: &mut TcpStream, text: &str, pause: Duration) -> io::Result<()> {
        while self.is_running() {
            stream.write_all(text.as_bytes())?;
            thread::sleep(pause);
        }
        Ok(())
    }
}

/// A chunk of a chat completion.
pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

pub fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

fn words(text: &str) -> impl Iterator<Item = Value> {
    text.split_inclusive(' ').map(|word| delta(json!({"content": word})))
}

/// Each call in two fragments, the finish reason, and a usage of 100 tokens in and 10 out.
fn ending(calls: &[(String, String)], seen: &Seen) -> Vec<Value> {
    let mut events = Vec::new();
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let (head, tail) = arguments.split_at(arguments.floor_char_boundary(arguments.len() / 2));
        let id = format!("call_{}_{index}", seen.number);
        let fragments = [
            json!({"index": index, "id": id, "function": {"name": name, "arguments": head}}),
            json!({"index": index, "function": {"arguments": tail}}),
        ];
        events.extend(fragments.map(|fragment| delta(json!({"tool_calls": [fragment]}))));
    }
    events.push(finish(if calls.is_empty() { "stop" } else { "tool_calls" }));
    events.push(json!({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}));
    events
}

fn send_events(stream: &mut TcpStream, events: impl IntoIterator<Item = Value>) -> io::Result<()> {
    events
        .into_iter()
        .try_for_each(|event| stream.write_all(format!("data: {event}\n\n").as_bytes()))
}

fn read_request(stream: &TcpStream) -> io::Result<Seen> {
    let mut reader = BufReader::new(stream);
    let mut lines =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path = lines.next().unwrap_or_default().split(' ').nth(1).unwrap_or_default().to_owned();
    let header = |line: String| {
        line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
    };
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let bytes = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    let mut body = vec![0; bytes];
    reader.read_exact(&mut body)?;
    let body = serde_json::from_slice(&body)?;
    Ok(Seen { number: 0, path, headers, body, bytes, at: Instant::now() })
}
