//! Runs one plugin under the deadline, and keeps a bounded amount of what it prints.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use super::POLL;
use crate::clock::Moment;
use crate::known_error::{describe_exception, known_error};
use crate::{Host, platform, worker};

const OUTPUT_LIMIT: usize = 1 << 20;
const LAST_WORDS_LIMIT: usize = 4096;
/// How long the pipes may stay open after the plugin has ended.
const DRAINING: Duration = Duration::from_secs(1);

/// The plugin's standard output, or what went wrong, as a predicate such as `crashed with SIGSEGV`.
pub(super) fn exchange(plugin: &Path, input: &[u8], host: &Host, limit: Duration) -> Result<Vec<u8>, String> {
    let mut command = worker::command(plugin, host);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = platform::spawn_confined(&mut command, host).map_err(not_run)?;
    let input = input.to_vec();
    // A plugin need not read its input.
    in_background(child.0.stdin.take(), move |mut pipe| drop(pipe.write_all(&input)))?;
    let output = in_background(child.0.stdout.take(), |pipe| {
        let mut bytes = Vec::new();
        pipe.take(OUTPUT_LIMIT as u64 + 1).read_to_end(&mut bytes).map(|_| bytes).unwrap_or_default()
    })?;
    let complaint = in_background(child.0.stderr.take(), last_words)?;
    let started = Moment::now();
    let status = loop {
        match child.0.try_wait().map_err(not_run)? {
            Some(status) => break status,
            None if started.elapsed() < limit => thread::sleep(POLL),
            None => return Err(format!("did not finish in {} s", limit.as_secs_f64())),
        }
    };
    // This ends whatever it left running, which would hold the pipes open.
    drop(child);
    match output.recv_timeout(DRAINING) {
        Ok(bytes) if bytes.len() > OUTPUT_LIMIT => Err("printed more than 1 MiB".to_owned()),
        _ if !status.success() => Err(failure(status, &complaint.recv_timeout(DRAINING).unwrap_or_default())),
        Ok(bytes) => Ok(bytes),
        Err(_) => Err("left a process behind that holds its output open".to_owned()),
    }
}

pub(super) fn not_run(error: io::Error) -> String {
    format!("could not be run: {error}")
}

fn in_background<Pipe: Send + 'static, T: Send + 'static>(
    pipe: Option<Pipe>,
    work: impl FnOnce(Pipe) -> T + Send + 'static,
) -> Result<Receiver<T>, String> {
    let (sender, result) = mpsc::channel();
    thread::Builder::new().spawn(move || pipe.map(|pipe| sender.send(work(pipe)).is_ok())).map_err(not_run)?;
    Ok(result)
}

/// The end of any amount of text, which is where a traceback gives its reason.
fn last_words(mut pipe: impl Read) -> String {
    let (mut tail, mut buffer) = (Vec::new(), [0; 8192]);
    while let Ok(read @ 1..) = pipe.read(&mut buffer) {
        tail.extend(&buffer[..read]);
        tail.drain(..tail.len().saturating_sub(LAST_WORDS_LIMIT));
    }
    String::from_utf8_lossy(&tail).into_owned()
}

fn failure(status: ExitStatus, last_words: &str) -> String {
    let exited = || format!("exited with status {}", status.code().unwrap_or(-1));
    let ending = platform::crash_name(status).map_or_else(exited, |crash| format!("crashed with {crash}"));
    let reason = match exception_type(last_words) {
        Some(type_name) => Some(describe_exception(type_name, last_words)),
        None => known_error(last_words),
    };
    reason.map_or(ending.clone(), |reason| format!("{ending}: {reason}"))
}

/// The `KeyError` of a traceback that ends in `KeyError: 'name'`.
fn exception_type(last_words: &str) -> Option<&str> {
    let name = last_words.trim().lines().last()?.split(':').next()?;
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphabetic());
    (is_word && (name.ends_with("Error") || name.ends_with("Exception"))).then_some(name)
}
