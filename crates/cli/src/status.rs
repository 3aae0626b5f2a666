//! Exit statuses, and the errors that end a command before it can judge anything.

use cuexit_scenario::SelectError;
use cuexit_scenario::format::Problem;

use crate::render::{self, errln};

pub const ALL_WELL: u8 = 0;
pub const FAILED: u8 = 1;
pub const NOT_JUDGED: u8 = 2;

const PROBLEMS_SHOWN: usize = 20;

/// As a shell reports a death by this signal.
pub fn of_signal(number: i32) -> u8 {
    128 + number as u8
}

/// A failure that was found outranks what could not be judged.
pub fn worst(first: u8, second: u8) -> u8 {
    if first == FAILED || second == FAILED { FAILED } else { first.max(second) }
}

pub enum Fatal {
    Message(String),
    Files(Vec<Problem>),
}

impl Fatal {
    pub fn print(self) -> u8 {
        match self {
            Fatal::Message(message) => errln!("{}: {message}", render::paint(render::BAD, "error")),
            Fatal::Files(problems) => {
                problems
                    .iter()
                    .take(PROBLEMS_SHOWN)
                    .for_each(|problem| errln!("{}\n", render::problem(problem)));
                if problems.len() > PROBLEMS_SHOWN {
                    errln!("... and {} more files", problems.len() - PROBLEMS_SHOWN);
                }
            }
        }
        NOT_JUDGED
    }
}

impl From<String> for Fatal {
    fn from(message: String) -> Fatal {
        Fatal::Message(message)
    }
}

impl From<cuexit_lab::Error> for Fatal {
    fn from(error: cuexit_lab::Error) -> Fatal {
        Fatal::Message(error.to_string())
    }
}

impl From<Box<Problem>> for Fatal {
    fn from(problem: Box<Problem>) -> Fatal {
        Fatal::Files(vec![*problem])
    }
}

impl From<SelectError> for Fatal {
    fn from(error: SelectError) -> Fatal {
        match error {
            SelectError::Malformed(problems) => Fatal::Files(problems),
            other => Fatal::Message(other.to_string()),
        }
    }
}
