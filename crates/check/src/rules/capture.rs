//! `release-during-capture`: the driver refused a release because of a capture, or a capture that was
//! intact before the release was broken after it. Other calls that break a capture are not judged.

use cuexit_calls::Code;

use super::Verdict;
use crate::Rule;
use crate::finding::Findings;
use crate::world::{FinishedCall, World};

pub fn check(world: &World, call: &FinishedCall, findings: &mut Findings) -> Verdict {
    let refused =
        matches!(call.code, Some(Code::STREAM_CAPTURE_UNSUPPORTED | Code::STREAM_CAPTURE_IMPLICIT));
    let broke = call.action.is_release() && (refused || call.effects.broke_capture);
    if broke && !world.injections.broke_state {
        findings.add(world, Rule::ReleaseDuringCapture, call.site, |draft| {
            draft
                .message(format!("{} broke a stream capture, and {}", call.name(), call.result()))
                .place("released here", call.site)
                .place("the latest capture began here", world.last_capture)
                .origin_of(call);
        });
    }
    if broke { Verdict::Explained } else { Verdict::Open }
}
