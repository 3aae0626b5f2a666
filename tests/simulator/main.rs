//! The simulator answers as the driver does.

mod api;
mod clients;
mod objects;
mod recordings;
mod states;
#[path = "../support/mod.rs"]
mod support;
mod table;
