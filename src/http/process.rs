//! Child processes: an argument list and no shell, a chosen environment, a deadline and bounded
//! output.

use std::{path::PathBuf, process::Stdio, time::Duration};

use anyhow::{Context, Result};
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
};

/// A program to run. It inherits `PATH` and the variables in `pass_env`, and nothing else.
#[derive(Debug, Clone, Default)]
pub struct Program {
    pub argv: Vec<String>,
    pub pass_env: Vec<String>,
    /// Where it runs, when not in our own working folder.
    pub folder: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    Signalled,
    /// It was killed at the deadline.
    TimedOut,
}

#[derive(Debug)]
pub struct Finished {
    pub exit: Exit,
    pub stdout: Captured,
    pub stderr: Captured,
}

/// The start of an output stream, unmasked.
#[derive(Debug, Default)]
pub struct Captured {
    bytes: Vec<u8>,
    /// There was more.
    pub cut: bool,
}

/// A child and whatever it started, all killed if it is dropped before it has ended.
struct Family {
    child: Box<dyn ChildWrapper>,
    ended: bool,
}

impl Drop for Family {
    fn drop(&mut self) {
        if !self.ended {
            let _ = self.child.start_kill();
        }
    }
}

impl Program {
    /// The command, for a caller that talks to the child itself. Dropping the child kills it.
    pub fn command(&self) -> Result<Command> {
        let (program, arguments) = self.argv.split_first().context("the command is empty")?;
        let names = self.pass_env.iter().map(String::as_str).chain(["PATH"]);
        let mut command = Command::new(program);
        command.args(arguments).env_clear().kill_on_drop(true);
        command.envs(names.filter_map(|name| Some((name, std::env::var_os(name)?))));
        if let Some(folder) = self.folder.as_ref().filter(|folder| !folder.is_empty()) {
            command.current_dir(folder);
        }
        Ok(command)
    }

    /// Runs it to its end or the deadline, keeping `limit` bytes of each stream. An error means
    /// that it never started.
    pub async fn run(&self, deadline: Duration, limit: usize) -> Result<Finished> {
        let mut command = self.command()?;
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        let child = command.spawn().with_context(|| format!("cannot run `{}`", self.name()))?;
        let mut family = Family { child, ended: false };
        let (mut stdout, mut stderr) = (Captured::default(), Captured::default());
        let (out, err) = (family.child.stdout().take(), family.child.stderr().take());
        let mut exit = Exit::TimedOut;
        let reading = async { tokio::join!(stdout.fill(out, limit), stderr.fill(err, limit)) };
        let waiting = async {
            let code = family.child.wait().await.ok().and_then(|status| status.code());
            family.ended = true;
            exit = code.map_or(Exit::Signalled, Exit::Code);
        };
        let _ = tokio::time::timeout(deadline, async { tokio::join!(reading, waiting) }).await;
        Ok(Finished { exit, stdout, stderr })
    }

    pub fn name(&self) -> &str {
        self.argv.first().map_or("", String::as_str)
    }
}

impl Finished {
    /// Why it failed, with what it wrote to standard error; `None` on success.
    pub fn complaint(&self) -> Option<String> {
        let ending = match self.exit {
            Exit::Code(0) => return None,
            Exit::Code(code) => format!("exited with {code}"),
            Exit::Signalled => "was killed by a signal".to_owned(),
            Exit::TimedOut => "ran past its deadline".to_owned(),
        };
        Some(match self.stderr.text().lines().find(|line| !line.trim().is_empty()) {
            Some(line) => format!("{ending}: {}", line.trim()),
            None => ending,
        })
    }
}

impl Captured {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }

    /// Reads on past the limit, so that a talkative child does not block on a full pipe.
    async fn fill(&mut self, stream: Option<impl AsyncRead + Unpin>, limit: usize) {
        let Some(mut stream) = stream else { return };
        let mut chunk = vec![0; 8192];
        while let Ok(count @ 1..) = stream.read(&mut chunk).await {
            let kept = count.min(limit - self.bytes.len());
            self.bytes.extend_from_slice(&chunk[..kept]);
            self.cut |= kept < count;
        }
    }
}
