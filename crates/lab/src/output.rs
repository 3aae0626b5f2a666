//! The end of a child's output, in bounded memory.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::unistd;

const KEPT_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Output {
    pipe: Option<OwnedFd>,
    tail: VecDeque<u8>,
}

impl Output {
    /// Also returns the end that the child writes to.
    pub fn capture() -> nix::Result<(Output, OwnedFd)> {
        let (read, write) = unistd::pipe2(OFlag::O_CLOEXEC)?;
        fcntl(&read, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok((Output { pipe: Some(read), tail: VecDeque::new() }, write))
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    /// Reads one pipeful at most, so that a flood cannot hold the supervisor here.
    pub fn read(&mut self) {
        let mut chunk = [0; KEPT_BYTES];
        match self.pipe.as_ref().map(|pipe| unistd::read(pipe, &mut chunk)) {
            Some(Ok(0)) => self.pipe = None,
            Some(Ok(len)) => {
                self.tail.drain(..(self.tail.len() + len).saturating_sub(KEPT_BYTES));
                self.tail.extend(&chunk[..len]);
            }
            _ => {}
        }
    }

    pub fn into_text(mut self) -> String {
        self.read();
        String::from_utf8_lossy(self.tail.make_contiguous()).into_owned()
    }
}
