//! Sets of multiprocessors, from which green contexts are made. Only their counts are modelled.

use cuexit_calls::Code;

use crate::abi::{In, Out};
use crate::api::function::MULTIPROCESSORS;
use crate::driver::{Driver, Handle, Outcome, Stop, require};

const SM: u32 = 1;
const IGNORE_COSCHEDULING: u32 = 1;

/// `CUdevResource`, with the simulator's own fields where the driver keeps its private ones.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Resource {
    kind: u32,
    device: u32,
    /// Names the split that it came from, or is 0.
    split: u64,
    unused: [u64; 10],
    count: u32,
    smallest_part: u32,
    alignment: u32,
    reserved: [u32; 9],
}

/// Some of one device's multiprocessors.
#[derive(Clone, Copy)]
pub struct Share {
    pub device: usize,
    count: u32,
}

impl Share {
    fn whole(device: usize) -> Share {
        Share { device, count: MULTIPROCESSORS as u32 }
    }
}

impl Driver {
    fn describe(&self, share: Share, out: Out<Resource>, kind: u32) -> Outcome {
        require(kind != 0, Code::INVALID_RESOURCE_TYPE)?;
        if kind != SM {
            return Err(Stop::NotModelled("for work queues".into()));
        }
        let (smallest_part, alignment) = match self.settings.compute_capability.major {
            ..8 => (2, 2),
            8 => (4, 2),
            _ => (8, 8),
        };
        let (device, count) = (share.device as u32, share.count);
        out.set(Resource { kind, device, count, smallest_part, alignment, ..Resource::default() })
    }
}

pub fn of_device(driver: &mut Driver, device: i32, out: Out<Resource>, kind: u32) -> Outcome {
    driver.describe(Share::whole(driver.device_index(device)?), out, kind)
}

pub fn of_context(driver: &mut Driver, handle: Handle, out: Out<Resource>, kind: u32) -> Outcome {
    require(handle != 0, Code::INVALID_CONTEXT)?;
    driver.given_or_current(handle)?;
    let context = &driver.contexts[&handle];
    driver.describe(
        context.green.map_or(Share::whole(context.device), |green| green.share),
        out,
        kind,
    )
}

/// With nowhere to put the groups, it only says how many there would be.
pub fn split(
    driver: &mut Driver,
    groups: Out<Resource>,
    group_count: Out<u32>,
    input: In<Resource>,
    remainder: Out<Resource>,
    flags: u32,
    at_least: u32,
) -> Outcome {
    let input = input.get()?;
    require(input.kind == SM, Code::INVALID_RESOURCE_TYPE)?;
    require(input.split == 0, Code::INVALID_RESOURCE_CONFIGURATION)?;
    require(flags < 4 && at_least <= input.count, Code::INVALID_VALUE)?;
    let (smallest, alignment) = match flags & IGNORE_COSCHEDULING {
        0 => (input.smallest_part, input.alignment),
        _ => (2, 2),
    };
    let rounded = at_least.max(smallest).checked_next_multiple_of(alignment);
    let size = rounded.ok_or(Code::INVALID_VALUE)?.min(input.count);
    let possible = input.count.checked_div(size).ok_or(Code::INVALID_RESOURCE_CONFIGURATION)?;
    if groups.is_null() {
        return group_count.set(possible);
    }
    let made = possible.min(group_count.as_input().get()?);
    let group = Resource { split: driver.next_serial(), count: size, ..input };
    (0..made as usize).try_for_each(|index| groups.set_at(index, group))?;
    remainder.offer(Resource { count: input.count - made * size, ..group });
    group_count.set(made)
}

pub fn make_descriptor(
    driver: &mut Driver,
    out: Out<Handle>,
    list: In<Resource>,
    len: u32,
) -> Outcome {
    let parts = list.list(len as usize)?;
    let first = *parts.first().ok_or(Code::INVALID_VALUE)?;
    require(parts.iter().all(|part| part.kind == SM), Code::INVALID_RESOURCE_TYPE)?;
    let count = parts.iter().fold(0u32, |sum, part| sum.saturating_add(part.count));
    let one_split = parts.iter().all(|part| part.split == first.split);
    let fits = (1..=MULTIPROCESSORS as u32).contains(&count);
    require(
        fits && one_split && (first.split != 0 || len == 1),
        Code::INVALID_RESOURCE_CONFIGURATION,
    )?;
    let handle = driver.new_handle();
    driver.resource_descriptors.insert(handle, Share { device: first.device as usize, count });
    out.set(handle)
}
