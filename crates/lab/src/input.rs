//! The standard input of isolated jobs. Every run gets the same bytes.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::memfd::{MFdFlags, memfd_create};

const MAX_PIPED_BYTES: usize = 1 << 30;
const PIPE_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Input(Arc<Mutex<Recording>>);

#[derive(Default)]
struct Recording {
    bytes: Vec<u8>,
    is_piped: bool,
    /// A pipe that has yet to end. It is read only as a run needs more, since it may never end.
    source: Option<File>,
}

/// Writes piped input to one run.
pub(crate) struct Feed {
    input: Input,
    pipe: Option<File>,
    written: usize,
}

impl From<&str> for Input {
    fn from(text: &str) -> Input {
        Input(Arc::new(Recording { bytes: text.into(), ..Recording::default() }.into()))
    }
}

impl Input {
    /// cuexit's own standard input, unless that is a terminal.
    pub fn of_cuexit() -> io::Result<Input> {
        let mut source = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let mut recording = Recording::default();
        if source.metadata()?.is_file() {
            source.read_to_end(&mut recording.bytes)?;
        } else if !source.is_terminal() {
            (recording.is_piped, recording.source) = (true, Some(source));
        }
        Ok(Input(Arc::new(recording.into())))
    }

    fn lock(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the end that the child reads.
    pub(crate) fn open(&self) -> io::Result<(OwnedFd, Option<Feed>)> {
        let recording = self.lock();
        if !recording.is_piped {
            let mut file = File::from(memfd_create(c"input", MFdFlags::MFD_CLOEXEC)?);
            file.write_all(&recording.bytes)?;
            file.rewind()?;
            return Ok((file.into(), None));
        }
        let (read, write) = nix::unistd::pipe2(OFlag::O_CLOEXEC)?;
        fcntl(&write, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        // A smaller pipe is only slower.
        let _ = fcntl(&write, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES as i32));
        Ok((read, Some(Feed { input: self.clone(), pipe: Some(write.into()), written: 0 })))
    }
}

impl Recording {
    fn read_more(&mut self) -> io::Result<()> {
        let Some(source) = &mut self.source else { return Ok(()) };
        if poll(&mut [PollFd::new(source.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) != Ok(1) {
            return Ok(());
        }
        if self.bytes.len() > MAX_PIPED_BYTES {
            return Err(io::Error::other(
                "piped input is kept for each run, up to 1 GiB; give a file",
            ));
        }
        let mut chunk = [0; 1 << 16];
        // `nohup` leaves an input that cannot be read.
        match source.read(&mut chunk).unwrap_or(0) {
            0 => self.source = None,
            len => self.bytes.extend(&chunk[..len]),
        }
        Ok(())
    }
}

impl Feed {
    /// Writes one pipeful at most, and never waits.
    pub fn write(&mut self) -> io::Result<()> {
        let (mut recording, limit) = (self.input.lock(), self.written + PIPE_BYTES);
        while let Some(pipe) = self.pipe.as_mut().filter(|_| self.written < limit) {
            if self.written == recording.bytes.len() {
                recording.read_more()?;
            }
            match &recording.bytes[self.written..] {
                [] if recording.source.is_none() => self.pipe = None,
                rest => match pipe.write(rest) {
                    Ok(len @ 1..) => self.written += len,
                    _ => break,
                },
            }
        }
        Ok(())
    }
}
