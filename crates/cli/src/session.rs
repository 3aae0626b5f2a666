//! What every command that runs children needs first: a backend, its GPUs, and the lab.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use cuexit_calls::fault::{Fault, MAX_FAULTS};
use cuexit_lab::{Backend, BackendChoice, Job, Lab, Payload};
use cuexit_scenario::gpus::{Gpu, Gpus};

use crate::args::Common;
use crate::render::errln;
use crate::status::Fatal;

pub static LIBRARIES: Payload = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

/// Each child's context takes about half a gigabyte of the GPU.
const MAX_GPU_JOBS: usize = 8;

pub struct Session {
    pub lab: Lab,
    gpus: Option<Gpus>,
    /// A job with no command, and all that the options say.
    pub template: Job,
}

pub fn own_executable() -> Result<PathBuf, Fatal> {
    Ok(std::env::current_exe().map_err(cuexit_lab::Error::from)?)
}

pub fn check_limit(faults: &[Fault]) -> Result<(), Fatal> {
    if faults.len() > MAX_FAULTS {
        Err(format!("a run takes {MAX_FAULTS} faults at most").into())
    } else {
        Ok(())
    }
}

impl Session {
    /// On a GPU, it first takes the locks of up to `devices` devices.
    pub fn start(choice: BackendChoice, devices: usize) -> Result<Session, Fatal> {
        let (backend, mut template) = (Backend::choose(choice)?, Job::new(Vec::new()));
        let waiting = |why: &str| errln!("cuexit: waiting for a GPU: {why}");
        let gpus = match backend {
            Backend::Gpu { .. } if devices > 0 => {
                let taken = Gpus::take(&own_executable()?, devices, waiting);
                Some(taken.map_err(|why| format!("{why} (backend gpu); see `cuexit doctor`"))?)
            }
            _ => None,
        };
        template.env.extend(
            gpus.iter().map(Gpus::visible).map(|(name, value)| (name.into(), value.into())),
        );
        Ok(Session { lab: Lab::open(backend, &LIBRARIES)?, gpus, template })
    }

    pub fn with_options(common: &Common, devices: usize) -> Result<Session, Fatal> {
        let mut session = Session::start(common.backend, devices)?;
        let job = &mut session.template;
        (job.timeout, job.core_dumps, job.sim) = (common.timeout, common.core_dumps, common.sim);
        // Then the simulator's settings say what to play when this run is replayed without a GPU.
        if let Some(gpu) = session.gpus.as_ref().and_then(|it| it.list.first()) {
            [job.sim.compute_capability, job.sim.cuda] = gpu.versions();
        }
        Ok(session)
    }

    pub fn gpus(&self) -> &[Gpu] {
        self.gpus.as_ref().map_or(&[], |gpus| &gpus.list)
    }

    pub fn jobs(&self, asked: Option<NonZeroUsize>) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        asked.map_or(
            if self.lab.backend == Backend::Sim { cores } else { cores.min(MAX_GPU_JOBS) },
            usize::from,
        )
    }
}
