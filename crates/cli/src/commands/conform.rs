//! `cuexit conform`.

use std::path::Path;
use std::time::SystemTime;

use cuexit_calls::settings::SimSettings;
use cuexit_conform::{Conform, sequences};
use cuexit_lab::{BackendChoice, Job, signals};

use crate::args::ConformArgs;
use crate::render::{self, count, outln};
use crate::session::{Session, own_executable};
use crate::status::{self, ALL_WELL, FAILED, Fatal};

/// Starts the line of a recording that says what machine the simulator must play.
const MACHINE: &str = "# sim: ";

pub fn conform(args: &ConformArgs) -> Result<u8, Fatal> {
    let simulator = Session::start(BackendChoice::Sim, 0)?;
    if let Some(path) = &args.record {
        record(path, args, &simulator)?;
    }
    let mut status = ALL_WELL;
    for path in args.record.iter().chain(&args.recordings) {
        status = status::worst(status, compare(path, args.at_least, &simulator)?);
    }
    Ok(signals::interrupted_by().map_or(status, status::of_signal))
}

fn on<'a>(session: &Session, template: &'a Job) -> Result<Conform<'a>, Fatal> {
    Ok(Conform { player: own_executable()?, template, jobs: session.jobs(None) })
}

fn record(path: &Path, args: &ConformArgs, simulator: &Session) -> Result<(), Fatal> {
    let session = Session::start(BackendChoice::Gpu, 1)?;
    let gpu = session.gpus().first().ok_or("the driver shows no device".to_string())?;
    let ([compute_capability, cuda], mut template) = (gpu.versions(), session.template.clone());
    template.sim = SimSettings { compute_capability, cuda, ..SimSettings::default() };
    // Each hardware queue makes a context slower to create, and changes no answer.
    template.env.push((cuexit_scenario::CONNECTIONS_VAR.into(), "1".into()));
    let first = args
        .seed
        .unwrap_or(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u32);
    let seeds: Vec<_> = (0..args.count).map(|index| u64::from(first) + u64::from(index)).collect();

    let (real, simulated) = (on(&session, &template)?, on(simulator, &template)?);
    let (recorded, mut notes) = (real.record(&session.lab, &seeds), Vec::new());
    let lines: Vec<&str> = recorded.iter().filter_map(|it| it.as_deref().ok()).collect();
    notes.extend(
        recorded.iter().filter_map(|it| Some(format!("# did not finish: {}", it.as_ref().err()?))),
    );
    // Only a sequence that the simulator disputes is worth a second run on the GPU.
    let differences = lines.iter().zip(simulated.compare(&simulator.lab, &lines));
    let disputed: Vec<&str> =
        differences.filter(|(_, it)| it.is_some()).map(|(line, _)| *line).collect();
    let repeats = disputed.iter().zip(real.compare(&session.lab, &disputed));
    let unstable: Vec<&str> =
        repeats.filter(|(_, it)| it.is_some()).map(|(line, _)| *line).collect();
    outln!(
        "recorded {} on {}; left out {} that did not finish and {} that the GPU did not repeat",
        count(lines.len() - unstable.len(), "sequence"),
        gpu.name,
        notes.len(),
        unstable.len()
    );
    notes.extend(unstable.iter().map(|line| format!("# not repeated: {line}")));

    let driver = std::fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
    let driver = driver
        .split_whitespace()
        .find(|word| word.starts_with(char::is_numeric) && word.contains('.'));
    let header = format!(
        "# {}, driver {}, seeds from {first}\n{MACHINE}compute-capability={compute_capability},cuda={cuda}",
        gpu.name,
        driver.unwrap_or("unknown")
    );
    let kept = lines.into_iter().filter(|line| !unstable.contains(line));
    let all: Vec<_> =
        [header.as_str()].into_iter().chain(kept).chain(notes.iter().map(String::as_str)).collect();
    render::write(path, &(all.join("\n") + "\n"))
}

fn compare(path: &Path, at_least: u8, simulator: &Session) -> Result<u8, Fatal> {
    let name = path.display();
    let text =
        std::fs::read_to_string(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    let (numbers, lines): (Vec<_>, Vec<_>) = sequences(&text)
        .map_err(|(line, why)| format!("{name}:{line}: {why}"))?
        .into_iter()
        .unzip();
    if lines.is_empty() {
        return Err(format!("{name} has no sequence").into());
    }
    let sim =
        text.lines().find_map(|line| line.strip_prefix(MACHINE)).unwrap_or_default().parse()?;
    let template = Job { sim, ..simulator.template.clone() };
    let differences = on(simulator, &template)?.compare(&simulator.lab, &lines);
    for (number, it) in
        numbers.iter().zip(&differences).filter_map(|(number, it)| Some((number, it.as_ref()?)))
    {
        outln!(
            "{name}:{number}: step {}: recorded {}, and the simulator gave {}",
            it.step,
            it.recorded,
            it.got
        );
    }
    let agreeing = differences.iter().filter(|it| it.is_none()).count();
    outln!("{name}: {agreeing} of {} agree with the simulator", lines.len());
    Ok(if agreeing * 100 >= lines.len() * usize::from(at_least) { ALL_WELL } else { FAILED })
}
