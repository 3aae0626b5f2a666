//! From raw C arguments to the typed parameters of a handler. All reads and writes through the
//! caller's pointers are here; the caller of [`crate::call`] vouches for them.

use std::ffi::{CStr, c_char};

use cuexit_calls::Code;

use crate::driver::{Driver, Outcome, Stop};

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

impl In<u8> {
    pub fn text(self) -> Result<String, Stop> {
        self.get()?;
        // SAFETY: not null, and the API says that it is a C string.
        Ok(unsafe { CStr::from_ptr(self.0.cast::<c_char>()) }.to_string_lossy().into_owned())
    }
}

/// A function whose parameters after the driver mirror those of a CUDA call.
pub trait Handler<Params> {
    fn serve(self, driver: &mut Driver, words: &[u64; 16]) -> Outcome;
}

macro_rules! handlers {
    () => {
        impl<F: FnOnce(&mut Driver) -> Outcome> Handler<()> for F {
            fn serve(self, driver: &mut Driver, _: &[u64; 16]) -> Outcome {
                self(driver)
            }
        }
    };
    ($first:ident $($param:ident)*) => {
        impl<F, $first: FromWord, $($param: FromWord),*> Handler<($first, $($param),*)> for F
        where
            F: FnOnce(&mut Driver, $first, $($param),*) -> Outcome,
        {
            #[allow(non_snake_case)]
            fn serve(self, driver: &mut Driver, words: &[u64; 16]) -> Outcome {
                let &[$first, $($param,)* ..] = words;
                self(driver, $first::from_word($first), $($param::from_word($param)),*)
            }
        }
        handlers!($($param)*);
    };
}
handlers!(A B C D E G H I J K L M N O P);
