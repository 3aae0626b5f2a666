//! The runtime API is large enough to have a folder of its own.

pub use crate::cudart::call;
