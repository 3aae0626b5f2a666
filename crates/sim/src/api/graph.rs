//! Graphs, and the user objects that live as long as a graph does.

use cuexit_calls::Code;

use crate::abi::Out;
use crate::driver::{Driver, Handle, Outcome, Owner, Stop, require};
use crate::host_thread::HostCall;
use crate::queue::Work;

const MOVE_REFERENCES: u32 = 1;

#[derive(Default)]
pub struct Graph {
    /// In capture order, which is one of the orders that the edges allow.
    pub work: Vec<Work>,
    /// One entry for each reference held.
    user_objects: Vec<Handle>,
    /// Set for an executable graph.
    instantiated_in: Option<Owner>,
}

pub struct UserObject {
    references: u32,
    destructor: HostCall,
}

impl Driver {
    fn graph(&self, handle: Handle, executable: bool) -> Result<&Graph, Stop> {
        let graph =
            self.graphs.get(&handle).filter(|it| it.instantiated_in.is_some() == executable);
        Ok(graph.ok_or(Code::INVALID_VALUE)?)
    }

    pub fn drop_graph(&mut self, handle: Handle) {
        for object in self.graphs.remove(&handle).unwrap_or_default().user_objects {
            let _ = self.release_user_object(object, 1);
        }
    }

    fn retain_user_objects(&mut self, objects: &[Handle]) {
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

pub fn create(driver: &mut Driver, out: Out<Handle>, flags: u32) -> Outcome {
    require(flags == 0, Code::INVALID_VALUE)?;
    let handle = driver.new_handle();
    out.set(handle)?;
    driver.graphs.insert(handle, Graph::default());
    Ok(())
}

pub fn destroy(driver: &mut Driver, handle: Handle) -> Outcome {
    driver.graph(handle, false)?;
    require(!driver.captures.contains_key(&handle), Code::ILLEGAL_STATE)?;
    driver.drop_graph(handle);
    Ok(())
}

pub fn instantiate(driver: &mut Driver, out: Out<Handle>, graph: Handle) -> Outcome {
    let (owner, handle) = (driver.current()?, driver.new_handle());
    let graph = driver.graph(graph, false)?;
    let (work, user_objects) = (graph.work.clone(), graph.user_objects.clone());
    out.set(handle)?;
    driver.retain_user_objects(&user_objects);
    driver.graphs.insert(handle, Graph { work, user_objects, instantiated_in: Some(owner) });
    Ok(())
}

pub fn destroy_executable(driver: &mut Driver, handle: Handle) -> Outcome {
    driver.graph(handle, true)?;
    driver.drop_graph(handle);
    Ok(())
}

pub fn launch(driver: &mut Driver, handle: Handle, stream: Handle) -> Outcome {
    let (stream, _) = driver.stream(stream)?;
    if driver.capture_of(stream)?.is_some() {
        return Err(Stop::NotModelled("during stream capture".into()));
    }
    let graph = driver.graph(handle, true)?;
    require(
        graph.instantiated_in.is_some_and(|owner| driver.is_alive(owner)),
        Code::INVALID_VALUE,
    )?;
    let (work, objects) = (graph.work.clone(), graph.user_objects.clone());
    driver.retain_user_objects(&objects);
    for work in work.into_iter().chain(objects.into_iter().map(Work::ReleaseUserObject)) {
        driver.enqueue(stream, work, None);
    }
    Ok(())
}

pub fn create_user_object(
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

pub fn release_user_object(driver: &mut Driver, object: Handle, count: u32) -> Outcome {
    driver.release_user_object(object, count)
}

pub fn retain_user_object(
    driver: &mut Driver,
    graph: Handle,
    object: Handle,
    count: u32,
    flags: u32,
) -> Outcome {
    driver.graph(graph, false)?;
    require(count != 0 && driver.user_objects.contains_key(&object), Code::INVALID_VALUE)?;
    let references = vec![object; count as usize];
    if flags != MOVE_REFERENCES {
        driver.retain_user_objects(&references);
    }
    driver.graphs.entry(graph).and_modify(|graph| graph.user_objects.extend(references));
    Ok(())
}
