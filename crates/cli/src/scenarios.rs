//! Where scenarios come from: `./scenarios`, or else the built-in ones.

use std::path::Path;

use cuexit_lab::Payload;
use cuexit_scenario::{SelectError, Selected, select};

use crate::args::Choice;
use crate::status::Fatal;

static BUILT_IN: Payload = include!(concat!(env!("OUT_DIR"), "/scenarios.rs"));
pub const FOLDER: &str = "scenarios";

impl Choice {
    fn takes_own_folder(&self) -> bool {
        !self.built_in && Path::new(FOLDER).is_dir()
    }

    pub fn select(&self) -> Result<Vec<Selected>, Fatal> {
        let root = if self.takes_own_folder() {
            FOLDER.into()
        } else {
            cuexit_lab::install(&BUILT_IN)?.join(FOLDER)
        };
        select(&root, &self.scenarios).map_err(|error| match error {
            SelectError::NoMatch { .. } => self.no_match(error),
            other => other.into(),
        })
    }

    pub fn no_match(&self, message: impl std::fmt::Display) -> Fatal {
        let note = "\nnote: ./scenarios hides the built-in scenarios, unless you give --built-in";
        format!("{message}{}", if self.takes_own_folder() { note } else { "" }).into()
    }
}
