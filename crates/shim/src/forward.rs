//! A call on its way to whatever serves it.

use cuexit_calls::{Call, Code, Row, Words};

use crate::backend;
use crate::library::stand_in;
use crate::x86_64::{Floats, call_address};

pub const NO_FLOATS: &Floats = &[0.0; 8];

pub struct Forward<'a> {
    pub call: Call,
    /// The call's, at hand.
    pub row: &'static Row,
    pub words: &'a mut Words,
    pub floats: &'a Floats,
    pub to: Destination,
}

#[derive(Clone, Copy)]
pub enum Destination {
    Driver,
    /// The library's function that a hook displaced.
    Hooked(usize),
    StandIn {
        major: u8,
    },
}

impl Forward<'_> {
    #[inline(always)]
    pub fn to_driver(call: Call, words: &mut Words) -> Forward<'_> {
        Forward { call, row: call.row(), words, floats: NO_FLOATS, to: Destination::Driver }
    }

    /// `pthread_cancel` may unwind out of this, so it is never called where panics are caught.
    #[inline(always)]
    pub fn run(&self) -> Code {
        // SAFETY: these are the program's own arguments for this very call.
        unsafe {
            match self.to {
                Destination::Driver => backend::get().forward(self.call, self.words, self.floats),
                Destination::Hooked(address) => {
                    Code(call_address(address, self.words, self.floats, true) as u32)
                }
                Destination::StandIn { major } => Code(stand_in::serve(self, major) as u32),
            }
        }
    }
}
