//! The doctor's side: start a child, follow its steps under a deadline, and say how it ended.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::{Job, Message, Step, WORKER_ARGUMENT};
use crate::clock::Moment;
use crate::{Context, Host, platform};

const LINE_LIMIT: u64 = 1 << 20;
/// With the longest line, this bounds the memory that a flood of output takes.
const WAITING_LINES: usize = 4;
const MESSAGE_LIMIT: usize = 10_000;
/// How much of the end of a child's own printing is kept.
const OUTPUT_LIMIT: usize = 4096;
const EXIT_POLL: Duration = Duration::from_millis(50);

/// How a child ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    /// It did its whole job.
    Finished,
    /// It died of this signal or exception, such as `SIGSEGV`.
    Crashed(String),
    /// It exited early with this status.
    Exited(i32),
    /// One step took longer than this, and it was killed.
    TimedOut(Duration),
    /// It had too little memory, for this reason, which says nothing about the machine's libraries.
    OutOfMemory(String),
    /// It could not be started, which says nothing about the machine's libraries.
    NotStarted(String),
}

impl Ending {
    fn of(status: ExitStatus) -> Self {
        match platform::crash_name(status) {
            Some(signal) if signal == "SIGKILL" => Self::OutOfMemory(
                "it was killed, as happens when a job, a container or the machine runs out of memory".to_owned(),
            ),
            Some(signal) => Self::Crashed(signal),
            None => Self::Exited(status.code().unwrap_or(-1)),
        }
    }
}

/// All that a child reported.
#[derive(Clone, Debug)]
pub struct Run<Event> {
    /// In order.
    pub events: Vec<Event>,
    /// How it ended.
    pub ending: Ending,
    /// The step that it announced last.
    pub last_step: Option<Step>,
    /// The end of what it and its libraries printed.
    pub output: String,
}

impl<Event> Run<Event> {
    /// What cut the job short, such as `cuInit in libcuda.so.1 crashed with SIGSEGV`.
    pub fn mishap(&self) -> Option<String> {
        let step = self.last_step.as_ref().map_or_else(|| "the child process".to_owned(), Step::to_string);
        Some(match &self.ending {
            Ending::Finished => return None,
            Ending::Crashed(signal) => format!("{step} crashed with {signal}"),
            Ending::Exited(status) => format!("{step} ended the process with status {status}"),
            Ending::TimedOut(limit) => format!("{step} did not return in {} s", limit.as_secs_f64()),
            Ending::OutOfMemory(why) => format!("{step} was cut short: {why}"),
            Ending::NotStarted(why) => format!("a child process could not be started: {why}"),
        })
    }

    /// Whether the child failed before its first step or for want of memory, so that no vendor library is to blame.
    pub fn is_inconclusive(&self) -> bool {
        matches!(self.ending, Ending::OutOfMemory(_)) || (self.ending != Ending::Finished && self.last_step.is_none())
    }

    /// The last line that the child printed.
    pub fn last_words(&self) -> Option<&str> {
        self.output.lines().map(str::trim).rfind(|line| !line.is_empty())
    }
}

/// Runs a job in a worker that has `host`'s variables.
pub fn run<J: Job>(context: &Context, host: &Host, job: &J) -> Run<J::Event> {
    let command = platform::own_command().map(|mut command| {
        inherit(command.args([WORKER_ARGUMENT, J::NAME]), host);
        command
    });
    supervise(context, host, command, &serde_json::to_vec(job).unwrap_or_default())
}

/// A command for another program, with the variables that a child may have.
pub fn command(program: impl AsRef<OsStr>, host: &Host) -> Command {
    let mut command = Command::new(program);
    inherit(&mut command, host);
    command
}

/// With the logging variables, the libraries would overwrite the user's files.
fn inherit(command: &mut Command, host: &Host) {
    const WRITE_FILES: &[&str] =
        &["CUDNN_LOG", "CUDNN_FRONTEND_LOG", "CUBLAS_LOG", "CUBLASLT_LOG", "CUDA_LOG_FILE", "LD_DEBUG", "LD_PROFILE"];
    let harmless = |name: &OsStr| !WRITE_FILES.iter().any(|start| name.to_string_lossy().starts_with(start));
    command.env_clear().envs(host.variables().filter(|(name, _)| harmless(name)));
    // The driver would otherwise keep compiled kernels in the user's home folder.
    command.env("CUDA_CACHE_DISABLE", "1");
}

/// Runs any program that speaks the worker's protocol on its standard output.
pub fn supervise<Event: DeserializeOwned>(
    context: &Context,
    host: &Host,
    command: io::Result<Command>,
    input: &[u8],
) -> Run<Event> {
    let mut run = Run { events: Vec::new(), ending: Ending::Finished, last_step: None, output: String::new() };
    let followed = command.and_then(|command| follow(context, host, command, input, &mut run));
    run.ending = followed.unwrap_or_else(|error| Ending::NotStarted(error.to_string()));
    context.progress.announce(None);
    run
}

enum Received {
    Line(Vec<u8>),
    Output(Vec<u8>),
}

fn follow<Event: DeserializeOwned>(
    context: &Context,
    host: &Host,
    mut command: Command,
    input: &[u8],
    run: &mut Run<Event>,
) -> io::Result<Ending> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = platform::spawn_confined(&mut command, host)?;
    let (sender, received) = mpsc::sync_channel(WAITING_LINES);
    forward(child.0.stdout.take(), Received::Line, sender.clone())?;
    forward(child.0.stderr.take(), Received::Output, sender)?;
    if let Some(mut stdin) = child.0.stdin.take() {
        // A child that dies early closes the pipe, and its ending says why.
        let _ = stdin.write_all(input);
    }
    let (mut limit, mut step_began, mut messages) = (context.options.timeout, Moment::now(), 0);
    let (mut running, mut exit) = (Some(child), None);
    context.progress.announce(None);
    loop {
        if step_began.elapsed() >= limit && run.last_step.as_ref().is_some_and(Step::starts_driver) {
            limit = context.driver_timeout();
        }
        if step_began.elapsed() >= limit {
            break;
        }
        match received.recv_timeout(EXIT_POLL) {
            Ok(Received::Output(bytes)) => keep_tail(&mut run.output, &bytes),
            Ok(Received::Line(line)) if line.len() > 1 && messages < MESSAGE_LIMIT => {
                let message = serde_json::from_slice(&line);
                messages += usize::from(message.is_ok());
                match message {
                    Ok(Message::Step(step)) => {
                        context.progress.announce(Some(step.to_string()));
                        (limit, step_began, run.last_step) = (context.options.timeout, Moment::now(), Some(step));
                    }
                    Ok(Message::Event(event)) => run.events.push(event),
                    Ok(Message::OutOfMemory(limit)) => return Ok(Ending::OutOfMemory(limit)),
                    Ok(Message::Done) => return Ok(Ending::Finished),
                    Err(_) => keep_tail(&mut run.output, &line),
                }
            }
            Ok(Received::Line(_)) => {}
            Err(RecvTimeoutError::Disconnected) if exit.is_some() => break,
            // Its own child may keep the pipes open, so silence is also a reason to look.
            Err(silence) => {
                exit = exit.or(running.as_mut().map(|child| child.0.try_wait()).transpose()?.flatten());
                if exit.is_some() {
                    // This ends what it left behind. On a busy machine, its last lines may still be on their way.
                    running = None;
                } else if silence == RecvTimeoutError::Disconnected {
                    thread::sleep(Duration::from_micros(500));
                }
            }
        }
    }
    Ok(exit.map_or(Ending::TimedOut(limit), Ending::of))
}

fn forward(
    pipe: Option<impl Read + Send + 'static>,
    wrap: fn(Vec<u8>) -> Received,
    sender: SyncSender<Received>,
) -> io::Result<()> {
    let mut pipe = BufReader::new(pipe.ok_or(io::ErrorKind::BrokenPipe)?);
    let limit = if matches!(wrap(Vec::new()), Received::Line(_)) { LINE_LIMIT } else { OUTPUT_LIMIT as u64 };
    let pump = move || {
        loop {
            let mut line = Vec::new();
            let read = pipe.by_ref().take(limit).read_until(b'\n', &mut line);
            if !matches!(read, Ok(1..)) || sender.send(wrap(line)).is_err() {
                break;
            }
        }
    };
    thread::Builder::new().stack_size(128 << 10).spawn(pump).map(drop)
}

fn keep_tail(output: &mut String, bytes: &[u8]) {
    output.push_str(&String::from_utf8_lossy(bytes));
    output.drain(..output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_LIMIT)));
}
