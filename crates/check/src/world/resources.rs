//! Every resource that is alive, and those that have died until their values are handed out again.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use cuexit_calls::{Kind, Place, Span};
use rustc_hash::FxHashMap;

use super::Site;
use super::accesses::Accesses;
use super::clock::Clock;
use super::graphs::{Capture, Content};
use super::streams::{Context, Stream};

/// A driver reuses values, which bounds the dead. The simulator does not, so there only this many of
/// them are kept whole, and of older ones only the bounds of their values.
const DEAD_KEPT: usize = 32_768;

/// One life of a handle. A value that is handed out again is a new resource.
pub struct Resource {
    pub kind: Kind,
    pub value: u64,
    pub len: u64,
    /// Where its bytes are, or those of the memory that comes from it.
    pub place: Option<Place>,
    /// None for a context that was never seen created.
    pub created_at: Option<Site>,
    /// The program created it, and so has it to release.
    pub is_owned: bool,
    /// Its context, or what it is a part of.
    pub owner: Option<Rc<Resource>>,
    /// Only calls whose rows say so count them.
    pub references: Cell<u64>,
    /// The name by which it was exported to other processes, or imported from one.
    pub shared_as: Cell<Option<u64>>,
    /// The program has asked that plain copies and fills of it wait.
    pub always_waits: Cell<bool>,
    /// The shim kept its value from being reused, so any use of the value is a use of this one.
    pub set_aside: Cell<bool>,
    /// Where it was released, and how many others had been by then.
    released: OnceCell<(Site, u64)>,
    pub accesses: RefCell<Accesses>,
    pub ordering: RefCell<Ordering>,
}

/// What a resource means to the order of work.
#[derive(Clone, Default)]
pub enum Ordering {
    #[default]
    None,
    Context(Rc<Context>),
    Stream(Rc<Stream>),
    Recorded(Clock),
    /// An event that was recorded during capture.
    Captured(Rc<Capture>),
    Graph(Rc<Content>),
}

#[derive(Clone, Copy)]
pub struct Death {
    /// The kind of what was released: the resource's own, or an owner's.
    pub of: Kind,
    pub site: Site,
    /// How many resources had been released by then.
    pub order: u64,
}

impl Resource {
    #[inline]
    pub fn new(
        kind: Kind,
        value: u64,
        len: u64,
        created_at: Option<Site>,
        owner: Option<Rc<Resource>>,
    ) -> Resource {
        let (shared_as, always_waits, set_aside, released, accesses, ordering) = Default::default();
        let (place, is_owned, references) = (kind.place(), false, Cell::new(1));
        Resource {
            kind,
            value,
            len,
            place,
            created_at,
            is_owned,
            owner,
            references,
            shared_as,
            always_waits,
            set_aside,
            released,
            accesses,
            ordering,
        }
    }

    #[inline]
    pub fn span(&self) -> Span {
        Span { start: self.value, len: self.len.max(1) }
    }

    #[inline]
    pub fn death(&self) -> Option<Death> {
        let mut owners = std::iter::successors(Some(self), |part| part.owner.as_deref());
        owners.find_map(|whole| {
            whole.released.get().map(|&(site, order)| Death { of: whole.kind, site, order })
        })
    }

    /// The context that it belongs to. What is a green context's belongs to the primary one.
    #[inline]
    pub fn context(&self) -> Option<&Rc<Resource>> {
        let root = std::iter::successors(self.owner.as_ref(), |part| part.owner.as_ref()).last();
        root.filter(|root| matches!(root.kind, Kind::Context | Kind::GreenContext))
    }

    /// Whether the host, or another process, can read its bytes while work is running.
    #[inline]
    pub fn is_watchable(&self) -> bool {
        self.place.is_some_and(|place| place != Place::Device) || self.shared_as.get().is_some()
    }

    pub fn as_context(&self) -> Rc<Context> {
        let mut ordering = self.ordering.borrow_mut();
        if let Ordering::Context(context) = &*ordering {
            return context.clone();
        }
        let context = Rc::<Context>::default();
        *ordering = Ordering::Context(context.clone());
        context
    }

    /// Records an event. Another process may wait for a shared one, and say when it has.
    #[inline]
    pub fn record(&self, after: &Clock) {
        match &mut *self.ordering.borrow_mut() {
            Ordering::Recorded(clock) => clock.copy_from(after),
            other => *other = Ordering::Recorded(after.clone()),
        }
        if self.shared_as.get().is_some() {
            after.signal();
        }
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
    /// Memory of dead contexts, by its start, that newer memory has covered. A release still names it.
    pub covered: FxHashMap<u64, Rc<Resource>>,
    /// The address ranges that are reserved.
    reservations: BTreeMap<u64, Span>,
    /// Each device's primary context, in its latest life.
    pub primaries: FxHashMap<u32, Rc<Resource>>,
    pub releases: u64,
    /// Every value comes from a call that is seen.
    pub is_simulated: bool,
    /// By kind, with all device memory as one.
    forgotten: FxHashMap<Kind, Span>,
    /// What graphs allocate for themselves, which is not followed.
    graph_memory: BTreeMap<u64, Span>,
    len_after_sweep: usize,
}

impl Resources {
    #[inline]
    pub fn get(&self, kind: Kind, value: u64) -> Option<&Rc<Resource>> {
        if kind.is_memory() { self.memory.get(&value) } else { self.handles.get(&(kind, value)) }
    }

    #[inline]
    pub fn containing(&self, address: u64) -> Option<&Rc<Resource>> {
        let (_, resource) = self.memory.range(..=address).next_back()?;
        resource.span().contains(address).then_some(resource)
    }

    pub fn starting_in(&self, span: Span) -> impl Iterator<Item = &Rc<Resource>> {
        self.memory.range(span.start..span.end()).map(|(_, resource)| resource)
    }

    /// Whether memory outside `gone` is mapped in the reservation that `gone` starts in. A kernel
    /// may then be given any address of it, and an index into the part that is mapped.
    pub fn is_still_partly_mapped(&self, gone: Span) -> bool {
        let reservation = self.reservations.range(..=gone.start).next_back().map(|(_, span)| *span);
        let mut mappings = reservation
            .filter(|span| span.contains(gone.start))
            .into_iter()
            .flat_map(|span| self.starting_in(span));
        mappings.any(|mapping| !gone.contains(mapping.value) && mapping.death().is_none())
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
        if resource.kind == Kind::AddressRange {
            self.forget_memory(resource.span());
            self.reservations.insert(resource.value, resource.span());
        }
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
        if self.is_simulated
            && self.memory.len() + self.handles.len() > 2 * self.len_after_sweep.max(DEAD_KEPT)
        {
            self.sweep();
        }
        resource
    }

    pub fn add_graph_memory(&mut self, span: Span) {
        self.forget_memory(span);
        self.graph_memory.insert(span.start, span);
    }

    #[inline]
    pub fn has_forgotten(&self) -> bool {
        !self.forgotten.is_empty()
    }

    /// Whether a value that names nothing known lies among those that were forgotten.
    pub fn is_forgotten(&self, kind: Kind, value: u64) -> bool {
        let is_in = |spans: &BTreeMap<u64, Span>| {
            spans.range(..=value).next_back().is_some_and(|(_, span)| value <= span.end())
        };
        let is_known = || match kind.is_memory() {
            true => {
                let is_near =
                    [value, value.wrapping_sub(1)].iter().any(|it| self.containing(*it).is_some());
                is_near || is_in(&self.reservations) || is_in(&self.graph_memory)
            }
            false => self.get(kind, value).is_some(),
        };
        self.forgotten.get(&Self::group_of(kind)).is_some_and(|span| span.contains(value))
            && !is_known()
    }

    fn group_of(kind: Kind) -> Kind {
        if kind.place() == Some(Place::Device) { Kind::Memory } else { kind }
    }

    fn forget_memory(&mut self, span: Span) {
        while let Some((&start, last)) = self.memory.range(..span.end()).next_back()
            && last.span().overlaps(span)
        {
            if start != span.start && last.death().is_some_and(|death| death.of == Kind::Context) {
                self.covered.insert(start, last.clone());
            }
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
        if resource.kind == Kind::AddressRange {
            self.reservations.remove(&resource.value);
        }
    }

    pub fn set_aside(&mut self, kind: Kind, value: u64) {
        if let Some(resource) = self.get(kind, value) {
            resource.set_aside.set(true);
        }
    }

    fn sweep(&mut self) {
        let mut deaths: Vec<u64> =
            self.all().filter_map(|resource| Some(resource.death()?.order)).collect();
        if let Some(excess) = deaths.len().checked_sub(DEAD_KEPT + 1) {
            let newest_dropped = *deaths.select_nth_unstable(excess).1;
            let mut keep = |resource: &Resource| {
                let is_kept = resource.death().is_none_or(|death| death.order > newest_dropped);
                if !is_kept {
                    let bounds = self
                        .forgotten
                        .entry(Self::group_of(resource.kind))
                        .or_insert(resource.span());
                    *bounds = bounds.hull(resource.span());
                }
                is_kept
            };
            self.memory.retain(|_, resource| keep(resource));
            self.handles.retain(|_, resource| keep(resource));
        }
        self.len_after_sweep = self.memory.len() + self.handles.len();
    }
}
