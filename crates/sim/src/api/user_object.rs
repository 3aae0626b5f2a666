//! User objects, which live as long as the graphs that hold them.

use cuexit_calls::Code;

use crate::abi::Out;
use crate::driver::{Driver, Handle, Outcome, require};
use crate::host_thread::HostCall;

const MOVE_REFERENCES: u32 = 1;

pub struct UserObject {
    references: u32,
    destructor: HostCall,
}

impl Driver {
    pub fn retain_user_objects(&mut self, objects: &[Handle]) {
        for object in objects {
            self.user_objects.entry(*object).and_modify(|object| object.references += 1);
        }
    }

    pub fn release_user_object(&mut self, handle: Handle, count: u32) -> Outcome {
        let object = self.user_objects.get_mut(&handle).ok_or(Code::INVALID_VALUE)?;
        object.references = object.references.checked_sub(count).ok_or(Code::INVALID_VALUE)?;
        if object.references == 0 {
            self.host_thread.call_soon(object.destructor);
            self.user_objects.remove(&handle);
        }
        Ok(())
    }
}

pub fn create(
    driver: &mut Driver,
    out: Out<Handle>,
    data: u64,
    function: u64,
    references: u32,
) -> Outcome {
    require(function != 0 && references != 0, Code::INVALID_VALUE)?;
    let (handle, destructor) = (driver.new_handle(), HostCall { function, data, stream: None });
    out.set(handle)?;
    driver.user_objects.insert(handle, UserObject { references, destructor });
    Ok(())
}

pub fn retain(driver: &mut Driver, object: Handle, count: u32) -> Outcome {
    let object =
        driver.user_objects.get_mut(&object).filter(|_| count != 0).ok_or(Code::INVALID_VALUE)?;
    object.references = object.references.saturating_add(count);
    Ok(())
}

pub fn release(driver: &mut Driver, object: Handle, count: u32) -> Outcome {
    driver.release_user_object(object, count)
}

pub fn give_to_graph(
    driver: &mut Driver,
    graph: Handle,
    object: Handle,
    count: u32,
    flags: u32,
) -> Outcome {
    require(count != 0 && driver.user_objects.contains_key(&object), Code::INVALID_VALUE)?;
    driver.graph(graph)?.user_objects.extend(vec![object; count as usize]);
    if flags == MOVE_REFERENCES { Ok(()) } else { retain(driver, object, count) }
}

pub fn take_from_graph(driver: &mut Driver, graph: Handle, object: Handle, count: u32) -> Outcome {
    let held = &mut driver.graph(graph)?.user_objects;
    let taken = held.extract_if(.., |it| *it == object).take(count as usize).count();
    driver.release_user_object(object, taken as u32)
}
