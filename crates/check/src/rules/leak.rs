//! `leak`.

use cuexit_calls::{Kind, Role};

use crate::Rule;
use crate::finding::Findings;
use crate::world::World;

pub fn check(world: &World, findings: &mut Findings) {
    let mut leaks: Vec<_> = world.resources.all().filter(|it| it.death().is_none()).collect();
    leaks.sort_by_key(|it| (it.kind as u8, it.made.map(|site| site.call.map(|call| call as u16))));
    for resource in leaks {
        // A derived handle has no release of its own, and every cudart keeps a primary context.
        let owned = |role| role == Role::Create || resource.kind == Kind::Graph;
        if let Some(site) =
            resource.made.filter(|site| site.call.is_some_and(|call| owned(call.role())))
        {
            findings.add(world, Rule::Leak, site, |draft| {
                draft
                    .message(format!("{} was alive at exit", resource.describe()))
                    .place("made here", site);
            });
        }
    }
}
