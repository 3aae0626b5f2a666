//! `release-during-capture`.

use cuexit_calls::Code;

use crate::Rule;
use crate::finding::Findings;
use crate::world::{Made, World};

pub fn check(world: &World, made: &Made, findings: &mut Findings) -> bool {
    let refused =
        matches!(made.code, Some(Code::STREAM_CAPTURE_UNSUPPORTED | Code::STREAM_CAPTURE_IMPLICIT));
    let broke = made.role().is_release() && (refused || made.effects.broke_capture);
    if broke {
        findings.add(world, Rule::ReleaseDuringCapture, made.site, |draft| {
            draft
                .message(format!(
                    "{} broke a stream capture, and {}",
                    made.call.name(),
                    made.result()
                ))
                .place("released here", made.site)
                .place("the latest capture began here", world.last_capture)
                .origin_of(made);
        });
    }
    broke
}
