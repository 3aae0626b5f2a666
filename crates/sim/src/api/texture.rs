//! Texture and surface objects. Kernels are not executed, so nothing is ever read through one.

use cuexit_calls::Code;

use crate::abi::{In, Out};
use crate::api::array::element_bytes;
use crate::driver::{Driver, Outcome, Stop, Table, require};

const ARRAY: u32 = 0;
const MIPMAPPED_ARRAY: u32 = 1;
const LINEAR: u32 = 2;
const PITCHED: u32 = 3;
const ADDRESS_ALIGNMENT: u64 = 512;
const PITCH_ALIGNMENT: u64 = 32;

/// The start of `CUDA_RESOURCE_DESC`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Source {
    kind: u32,
    array_or_address: u64,
    format: u32,
    channels: u32,
    /// For linear memory, its size in bytes.
    width: u64,
    rows: u64,
    pitch: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ObjectKind {
    Texture,
    Surface,
}

/// The objects of one context. Their values count from 1, so another context has the same ones.
#[derive(Default)]
pub struct TextureObjects {
    last_value: u64,
    live: Table<ObjectKind>,
}

impl Driver {
    fn texture_objects(&mut self) -> Result<&mut TextureObjects, Stop> {
        let context = self.current()?.context;
        Ok(&mut self.contexts.get_mut(&context).ok_or(Code::INVALID_CONTEXT)?.texture_objects)
    }

    fn add_texture_object(&mut self, out: Out<u64>, kind: ObjectKind) -> Outcome {
        let objects = self.texture_objects()?;
        out.set(objects.last_value + 1)?;
        objects.last_value += 1;
        objects.live.insert(objects.last_value, kind);
        Ok(())
    }

    fn check_texture_source(&self, source: Source) -> Outcome {
        let Source { kind, array_or_address, format, channels, width, rows, pitch } = source;
        let len = match kind {
            ARRAY => return self.array(array_or_address).map(drop),
            MIPMAPPED_ARRAY => return Err(Stop::NotModelled("for a mipmapped array".into())),
            LINEAR => element_bytes(format, channels).map(|_| width)?,
            PITCHED => {
                let row = width.saturating_mul(element_bytes(format, channels)?);
                let valid = rows != 0 && row <= pitch && pitch.is_multiple_of(PITCH_ALIGNMENT);
                require(valid, Code::INVALID_VALUE)?;
                pitch.saturating_mul(rows - 1).saturating_add(row)
            }
            _ => return Err(Code::INVALID_VALUE.into()),
        };
        let aligned = array_or_address.is_multiple_of(ADDRESS_ALIGNMENT);
        require(aligned && self.memory.is_usable(array_or_address, len), Code::INVALID_VALUE)
    }
}

pub fn create_texture(
    driver: &mut Driver,
    out: Out<u64>,
    source: In<Source>,
    sampling: In<u8>,
) -> Outcome {
    driver.current()?;
    require(!sampling.is_null(), Code::INVALID_VALUE)?;
    driver.check_texture_source(source.get()?)?;
    driver.add_texture_object(out, ObjectKind::Texture)
}

pub fn create_surface(driver: &mut Driver, out: Out<u64>, source: In<Source>) -> Outcome {
    driver.current()?;
    let source = source.get()?;
    require(source.kind == ARRAY, Code::INVALID_VALUE)?;
    require(driver.array(source.array_or_address)?.can_be_surface(), Code::INVALID_VALUE)?;
    driver.add_texture_object(out, ObjectKind::Surface)
}

/// Destroying 0, which no object has, does nothing.
pub fn destroy(kind: ObjectKind) -> impl FnOnce(&mut Driver, u64) -> Outcome {
    move |driver, value| {
        let live = &mut driver.texture_objects()?.live;
        require(value == 0 || live.get(&value) == Some(&kind), Code::INVALID_VALUE)?;
        live.remove(&value);
        Ok(())
    }
}
