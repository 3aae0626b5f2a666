//! `cuexit doctor`.

use cuexit_lab::{Backend, BackendChoice, Job, Outcome, find_program};
use cuexit_scenario::TOOLS;
use cuexit_scenario::gpus::Gpus;

use crate::render::{BAD, GOOD, UNSURE, outln, paint, shell_line};
use crate::session::{Session, own_executable};
use crate::status::{ALL_WELL, Fatal, NOT_JUDGED};

fn line(topic: &str, result: Result<String, String>) -> bool {
    let (style, mark) = if result.is_ok() { (GOOD, "ok     ") } else { (BAD, "problem") };
    let (Ok(text) | Err(text)) = &result;
    outln!("{} {topic:8} {text}", paint(style, mark));
    result.is_ok()
}

fn optional(tool: &str, found: Option<String>, advice: &str) {
    match found {
        Some(command) => _ = line(tool, Ok(command)),
        None => outln!("{} {tool:8} {advice}", paint(UNSURE, "missing")),
    }
}

fn devices() -> Result<String, String> {
    let cuexit = std::env::current_exe().map_err(|error| error.to_string())?;
    let advice =
        |why| format!("{why}. Check nvidia-smi and CUDA_VISIBLE_DEVICES, or use `--backend sim`");
    let gpus = Gpus::take(&cuexit, 0, |_| {}).map_err(advice)?;
    let describe = |gpu: &cuexit_scenario::gpus::Gpu| {
        let [capability, cuda] = gpu.versions();
        format!("{}: {}, compute capability {capability}, CUDA {cuda}", gpu.ordinal, gpu.name)
    };
    Ok(gpus.list.iter().map(describe).collect::<Vec<_>>().join("; "))
}

/// Makes some calls through the shim, as any checked program would.
fn shim() -> Result<String, Fatal> {
    let session = Session::start(BackendChoice::Sim, 0)?;
    let command =
        vec![own_executable()?.into(), cuexit_conform::player::COMMAND.into(), "0".into()];
    let (run, folder) =
        (session.lab.run(&Job::new(command), &mut ())?, session.lab.folder().display());
    if run.outcome == Outcome::Exited(0) && !run.processes.is_empty() {
        return Ok(format!("works, from {folder}"));
    }
    Err(format!(
        "no call came through {folder}. A sandbox must allow LD_PRELOAD, memfd and abstract sockets"
    )
    .into())
}

pub fn doctor() -> Result<u8, Fatal> {
    let mut well = match Backend::choose(BackendChoice::Auto) {
        Ok(Backend::Gpu { driver }) => line("backend", Ok(format!("gpu, with the driver {}", driver.display()))) & line("devices", devices()),
        Ok(Backend::Sim) => line("backend", Ok("sim, since there is no libcuda.so.1. For a GPU, install its driver or add its folder to LD_LIBRARY_PATH".into())),
        Err(error) => line("backend", Err(error.to_string())),
    };
    well &= line(
        "shim",
        shim().map_err(|fatal| if let Fatal::Message(why) = fatal { why } else { String::new() }),
    );

    for tool in TOOLS {
        let advice = format!(
            "only scenarios with a .{} program need it. Install it, or set {}",
            tool.extensions[0], tool.variable
        );
        match tool.find() {
            Ok(words) => optional(tool.usual_name, words.map(shell_line), &advice),
            Err(why) => well &= line(tool.usual_name, Err(why)),
        }
    }
    optional(
        "gdb",
        find_program("gdb".as_ref()).map(|path| shell_line([path])),
        "only `cuexit replay --gdb` needs it. Install it",
    );
    Ok(if well { ALL_WELL } else { NOT_JUDGED })
}
