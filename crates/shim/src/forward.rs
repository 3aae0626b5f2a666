//! A call on its way to whatever serves it.

use cuexit_calls::{Call, Code, Row, Words};

use crate::backend;
use crate::library::stand_in;
use crate::x86_64::{Floats, call_address};

pub const NO_FLOATS: &Floats = &[0.0; 8];

/// As `ID`, it says that the call is known only at run time.
pub const ANY_CALL: u16 = u16::MAX;

/// With another `ID` it is that call. The compiler then reads the row, and leaves out of the code
/// around the call all that the row does not need.
pub struct Forward<'a, const ID: u16 = ANY_CALL> {
    call: Call,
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

impl<'a> Forward<'a> {
    pub fn to_driver(call: Call, words: &'a mut Words) -> Self {
        Forward::new(call, words, NO_FLOATS, Destination::Driver)
    }
}

impl<'a, const ID: u16> Forward<'a, ID> {
    #[inline(always)]
    pub fn new(call: Call, words: &'a mut Words, floats: &'a Floats, to: Destination) -> Self {
        Forward { call, words, floats, to }
    }

    /// For the code that all calls share.
    #[inline(always)]
    pub fn as_any(&mut self) -> Forward<'_> {
        Forward::new(self.call, self.words, self.floats, self.to)
    }

    #[inline(always)]
    pub fn call(&self) -> Call {
        if ID == ANY_CALL { self.call } else { Call::from_id(ID).unwrap_or(self.call) }
    }

    #[inline(always)]
    pub fn row(&self) -> &'static Row {
        self.call().row()
    }

    /// `pthread_cancel` may unwind out of this, so it is never called where panics are caught.
    #[inline(always)]
    pub fn run(&self) -> Code {
        // SAFETY: these are the program's own arguments for this very call.
        unsafe {
            match self.to {
                Destination::Driver => backend::get().forward(self.call(), self.words, self.floats),
                Destination::Hooked(address) => {
                    Code(call_address(address, self.words, self.floats, true) as u32)
                }
                Destination::StandIn { major } => {
                    Code(stand_in::serve(self.call, self.words, major) as u32)
                }
            }
        }
    }
}
