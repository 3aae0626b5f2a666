//! A recording is text: a sequence on each line, with steps written `op,handle,handle=result`. Lines
//! that start with `#` say where it was made.

use std::fmt;
use std::str::FromStr;

use cuexit_calls::Code;

use crate::ops::{self, Op};

pub struct Step {
    pub op: &'static Op,
    pub names: Vec<String>,
    pub code: Code,
}

impl FromStr for Step {
    type Err = String;

    fn from_str(text: &str) -> Result<Step, String> {
        let step = || {
            let (call, code) = text.split_once('=')?;
            let mut words = call.split(',');
            let (op, names): (_, Vec<_>) =
                (ops::find(words.next()?)?, words.map(String::from).collect());
            (names.len() == op.named_args().count()).then_some(Step {
                op,
                names,
                code: Code(code.parse().ok()?),
            })
        };
        step().ok_or_else(|| {
            format!("`{text:.60}` is not a step that this cuexit knows, such as `free,m1=0`")
        })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.op.name)?;
        self.names.iter().try_for_each(|name| write!(f, ",{name}"))?;
        write!(f, "={}", self.code.0)
    }
}

/// The sequences of a recording, each with its line's number. An error names its line.
pub fn sequences(text: &str) -> Result<Vec<(usize, &str)>, (usize, String)> {
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let check = |(number, line): (usize, &str)| {
        line.split_whitespace()
            .try_for_each(|it| it.parse::<Step>().map(drop))
            .map_err(|why| (number, why))
    };
    lines
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .map(|it| check(it).map(|()| it))
        .collect()
}
