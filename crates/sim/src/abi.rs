//! From raw C arguments to the typed parameters of a handler. All reads and writes through the
//! caller's pointers are here; the caller of [`crate::call`] vouches for them.

use std::ffi::{CStr, c_char};

use cuexit_calls::Code;

use crate::driver::{Outcome, Stop};

pub trait FromWord {
    fn from_word(word: u64) -> Self;
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        impl FromWord for $int {
            fn from_word(word: u64) -> Self {
                word as $int
            }
        }
    )*};
}
integers!(u32 i32 u64);

/// A pointer through which a call returns something.
#[derive(Clone, Copy)]
pub struct Out<T>(*mut T);

impl<T> FromWord for Out<T> {
    fn from_word(word: u64) -> Self {
        Out(word as *mut T)
    }
}

impl<T> Out<T> {
    pub fn set(&self, value: T) -> Outcome {
        self.set_at(0, value)
    }

    pub fn set_at(&self, index: usize, value: T) -> Outcome {
        if self.0.is_null() {
            return Err(Code::INVALID_VALUE.into());
        }
        // SAFETY: the API says that a non-null pointer here has room for this element.
        unsafe { self.0.add(index).write_unaligned(value) };
        Ok(())
    }

    /// For results that the caller may decline with a null pointer.
    pub fn offer(&self, value: T) {
        let _ = self.set(value);
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }

    pub fn as_input(&self) -> In<T> {
        In(self.0)
    }
}

/// A pointer through which a call is given something.
#[derive(Clone, Copy)]
pub struct In<T>(*const T);

impl<T> FromWord for In<T> {
    fn from_word(word: u64) -> Self {
        In(word as *const T)
    }
}

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    pub fn get(self) -> Result<T, Stop> {
        self.at(0)
    }

    pub fn at(self, index: usize) -> Result<T, Stop> {
        if self.0.is_null() {
            return Err(Code::INVALID_VALUE.into());
        }
        // SAFETY: the API says that a non-null pointer here holds this element.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    pub fn list(self, len: usize) -> Result<Vec<T>, Stop> {
        (0..len).map(|index| self.at(index)).collect()
    }
}

impl Out<u8> {
    /// Writes as much of a C string as fits.
    pub fn set_text(&self, text: &str, room: i32) -> Outcome {
        let room = usize::try_from(room - 1).map_err(|_| Code::INVALID_VALUE)?;
        let bytes = text.bytes().take(room).chain([0]);
        bytes.enumerate().try_for_each(|(index, byte)| self.set_at(index, byte))
    }
}

impl In<u8> {
    /// Valid during the call.
    pub fn bytes<'a>(self, len: u64) -> Result<&'a [u8], Stop> {
        self.get()?;
        // SAFETY: not null, and the API says that it holds this many bytes.
        Ok(unsafe { std::slice::from_raw_parts(self.0, len as usize) })
    }

    pub fn text(self) -> Result<String, Stop> {
        self.get()?;
        // SAFETY: not null, and the API says that it is a C string.
        Ok(unsafe { CStr::from_ptr(self.0.cast::<c_char>()) }.to_string_lossy().into_owned())
    }
}

/// A function whose parameters after the first mirror those of a CUDA call.
pub trait Handler<State, Params> {
    fn serve(self, state: &mut State, words: &[u64; 16]) -> Outcome;
}

macro_rules! handlers {
    () => {
        impl<S, F: FnOnce(&mut S) -> Outcome> Handler<S, ()> for F {
            fn serve(self, state: &mut S, _: &[u64; 16]) -> Outcome {
                self(state)
            }
        }
    };
    ($first:ident $($param:ident)*) => {
        impl<S, F, $first: FromWord, $($param: FromWord),*> Handler<S, ($first, $($param),*)> for F
        where
            F: FnOnce(&mut S, $first, $($param),*) -> Outcome,
        {
            #[allow(non_snake_case)]
            fn serve(self, state: &mut S, words: &[u64; 16]) -> Outcome {
                let &[$first, $($param,)* ..] = words;
                self(state, $first::from_word($first), $($param::from_word($param)),*)
            }
        }
        handlers!($($param)*);
    };
}
handlers!(A B C D E G H I J K L M N O P);
