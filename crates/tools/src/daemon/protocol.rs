//! What a client and the daemon say over the socket: one line of JSON each.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    List,
    /// Each of these two holds a session's name, or `None` for all of them.
    Signal(Option<String>),
    Ping(Option<String>),
    /// The daemon closes the connection only once its recorders have finished.
    Stop,
}

/// Every request gets this, with the sessions that it is about.
#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub pid: u32,
    pub minutes: u64,
    pub sessions: Vec<SessionState>,
    /// It says why the config file in its present state is not in force.
    pub config_problem: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SessionState {
    pub name: String,
    pub run: String,
    pub pid: u32,
    pub minutes: u64,
    /// It says how the recorder has ended, if it has.
    pub end: Option<String>,
    /// It is false if a ping or a signal did not reach the recorder, and in a list if that only finishes its file.
    pub reached: bool,
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

pub fn receive<T: DeserializeOwned>(stream: &UnixStream) -> io::Result<T> {
    const MAX_BYTES: u64 = 16 << 20;
    let mut line = String::new();
    BufReader::new(stream.take(MAX_BYTES)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
