//! `leak`: something that the program created was still alive at the end. Lent handles have no
//! release of their own, and every cudart keeps a primary context, so those are left out.

use crate::Rule;
use crate::finding::Findings;
use crate::world::World;

pub fn check(world: &World, findings: &mut Findings) {
    let owned = world.resources.all().filter(|resource| resource.is_owned);
    let mut leaks: Vec<_> = owned.filter(|resource| resource.death().is_none()).collect();
    leaks.sort_by_key(|resource| (resource.kind, resource.created_at.map(|site| site.call)));
    for resource in leaks {
        let Some(site) = resource.created_at else { continue };
        findings.add(world, Rule::Leak, site, |draft| {
            draft
                .message(format!("{} was alive at exit", resource.describe()))
                .place("made here", site);
        });
    }
}
