//! Every resource that is alive, and the most recent of those that have died.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use cuexit_calls::{Kind, Span};
use rustc_hash::FxHashMap;

use super::Site;
use super::order::{Access, Role};

/// This many dead resources are always remembered. A use of an older one goes unreported.
const DEAD_KEPT: usize = 32_768;

/// One life of a handle. A value that is handed out again is a new resource.
pub struct Resource {
    pub kind: Kind,
    pub value: u64,
    pub len: u64,
    /// None for a context that was never seen created.
    pub made: Option<Site>,
    /// Its context, or the module or library that it is part of.
    pub owner: Option<Rc<Resource>>,
    /// The shim kept its value from being reused, so any use of the value is a use of this one.
    pub set_aside: Cell<bool>,
    /// Where it was released, and how many others had been by then.
    released: OnceCell<(Site, u64)>,
    /// Work on its bytes that may not have finished.
    pub accesses: RefCell<Vec<Access>>,
    pub role: RefCell<Role>,
}

#[derive(Clone, Copy)]
pub struct Death {
    /// The kind of what was released: the resource's own, or an owner's.
    pub of: Kind,
    pub site: Site,
    order: u64,
}

impl Resource {
    pub fn new(
        kind: Kind,
        value: u64,
        len: u64,
        made: Option<Site>,
        owner: Option<Rc<Resource>>,
    ) -> Resource {
        let (set_aside, released, accesses, role) = Default::default();
        Resource { kind, value, len, made, owner, set_aside, released, accesses, role }
    }

    pub fn span(&self) -> Span {
        Span { start: self.value, len: self.len.max(1) }
    }

    pub fn death(&self) -> Option<Death> {
        let own = self.released.get().map(|&(site, order)| Death { of: self.kind, site, order });
        own.or_else(|| self.owner.as_ref()?.death())
    }

    pub fn context(&self) -> Option<&Rc<Resource>> {
        let owner = self.owner.as_ref()?;
        if owner.kind == Kind::Context { Some(owner) } else { owner.context() }
    }

    /// "device memory (4096 bytes)", or "a stream".
    pub fn describe(&self) -> String {
        match self.kind.noun() {
            noun if self.kind.is_memory() && self.len > 0 => format!("{noun} ({} bytes)", self.len),
            noun if noun.ends_with("memory") => noun.into(),
            noun if noun.starts_with(['a', 'e']) => format!("an {noun}"),
            noun => format!("a {noun}"),
        }
    }
}

#[derive(Default)]
pub struct Resources {
    handles: FxHashMap<(Kind, u64), Rc<Resource>>,
    memory: BTreeMap<u64, Rc<Resource>>,
    /// Each device's primary context, in its latest life.
    pub primaries: FxHashMap<u32, Rc<Resource>>,
    releases: u64,
    len_after_sweep: usize,
}

impl Resources {
    pub fn get(&self, kind: Kind, value: u64) -> Option<&Rc<Resource>> {
        if kind.is_memory() { self.memory.get(&value) } else { self.handles.get(&(kind, value)) }
    }

    pub fn containing(&self, address: u64) -> Option<&Rc<Resource>> {
        let (_, resource) = self.memory.range(..=address).next_back()?;
        resource.span().contains(address).then_some(resource)
    }

    pub fn starting_in(&self, span: Span) -> impl Iterator<Item = &Rc<Resource>> {
        self.memory.range(span.start..span.end()).map(|(_, resource)| resource)
    }

    pub fn all(&self) -> impl Iterator<Item = &Rc<Resource>> {
        self.memory.values().chain(self.handles.values())
    }

    /// The context with this handle. NVIDIA's libraries can make one with no call that is seen.
    pub fn context(&mut self, value: u64) -> Rc<Resource> {
        let unseen = || Rc::new(Resource::new(Kind::Context, value, 0, None, None));
        self.handles.entry((Kind::Context, value)).or_insert_with(unseen).clone()
    }

    pub fn add(&mut self, resource: Resource) -> Rc<Resource> {
        let resource = Rc::new(resource);
        if !resource.kind.is_memory() {
            self.handles.insert((resource.kind, resource.value), resource.clone());
        } else if let Some(same) =
            self.memory.get_mut(&resource.value).filter(|old| old.len >= resource.len)
        {
            *same = resource.clone();
        } else {
            self.forget_memory(resource.span());
            self.memory.insert(resource.value, resource.clone());
        }
        if self.memory.len() + self.handles.len() > 2 * self.len_after_sweep.max(DEAD_KEPT) {
            self.sweep();
        }
        resource
    }

    pub fn forget_memory(&mut self, span: Span) {
        while let Some((&start, last)) = self.memory.range(..span.end()).next_back()
            && last.span().overlaps(span)
        {
            self.memory.remove(&start);
        }
    }

    pub fn forget(&mut self, resource: &Rc<Resource>) {
        if self.get(resource.kind, resource.value).is_some_and(|known| Rc::ptr_eq(known, resource))
        {
            match resource.kind.is_memory() {
                true => self.memory.remove(&resource.value),
                false => self.handles.remove(&(resource.kind, resource.value)),
            };
        }
    }

    pub fn release(&mut self, resource: &Resource, site: Site) {
        self.releases += 1;
        resource.released.get_or_init(|| (site, self.releases));
        resource.accesses.take();
    }

    pub fn set_aside(&mut self, kind: Kind, value: u64) {
        if let Some(resource) = self.get(kind, value) {
            resource.set_aside.set(true);
        }
    }

    fn sweep(&mut self) {
        let mut deaths: Vec<u64> = self.all().filter_map(|it| Some(it.death()?.order)).collect();
        if let Some(excess) = deaths.len().checked_sub(DEAD_KEPT + 1) {
            let newest_dropped = *deaths.select_nth_unstable(excess).1;
            let keep = |it: &Resource| it.death().is_none_or(|death| death.order > newest_dropped);
            self.memory.retain(|_, it| keep(it));
            self.handles.retain(|_, it| keep(it));
        }
        self.len_after_sweep = self.memory.len() + self.handles.len();
    }
}
