//! `cuexit run` and `cuexit list`.

use std::time::{Duration, Instant};

use cuexit_lab::{Backend, Symbolizer, signals};
use cuexit_scenario::{Selected, Settings, Status, run_suite, select};

use crate::args::RunArgs;
use crate::render::suite::{self, Tally};
use crate::render::{self, json, junit, outln};
use crate::status::{self, ALL_WELL, FAILED, Fatal, NOT_JUDGED};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// Each child's context takes about half a gigabyte of the GPU.
const MAX_GPU_JOBS: usize = 8;

pub fn run(args: &RunArgs) -> Result<u8, Fatal> {
    let (start, selected) = (Instant::now(), select(&args.scenarios)?);
    let lab = crate::open_lab(&args.common)?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let settings = Settings {
        player: std::env::current_exe().map_err(cuexit_lab::Error::from)?,
        jobs: args.jobs.map_or(
            if lab.backend == Backend::Sim { cores } else { cores.min(MAX_GPU_JOBS) },
            usize::from,
        ),
        timeout: args.common.timeout.unwrap_or(DEFAULT_TIMEOUT),
        bless: args.bless,
        core_dumps: args.common.core_dumps,
        sim: args.common.sim,
    };

    let (width, mut symbolizer) = (suite::name_width(&selected), Symbolizer::default());
    let (mut tally, mut entries, mut cases) = (Tally::default(), Vec::new(), Vec::new());
    run_suite(&lab, &selected, &settings, |result| {
        let failed = matches!(result.status, Status::Failed(_));
        let details = if failed || args.verbose {
            suite::details(&result, &mut symbolizer)
        } else {
            String::new()
        };
        outln!("{}{details}", suite::line(&result, width));
        tally.add(&result);
        entries.extend(args.common.report.is_some().then(|| json::variant(&result)));
        cases.extend(args.common.junit.is_some().then(|| junit::variant(&result, &details)));
    });
    let interrupted = signals::interrupted_by();
    tally.not_run = selected.iter().map(|it| it.variants.len()).sum::<usize>() - tally.total();
    outln!("\n{}", suite::summary(&tally, &lab.backend, start.elapsed()));

    let status = match interrupted {
        Some(signal) => status::of_signal(signal),
        None if tally.failed > tally.not_judged => FAILED,
        None if tally.not_judged > 0 || tally.passed == 0 => NOT_JUDGED,
        None => ALL_WELL,
    };
    Ok(render::write_reports(
        status,
        &args.common,
        || json::suite(&lab.backend, status, entries),
        || junit::report(&lab.backend, cases),
    ))
}

pub fn list(selectors: &[String]) -> Result<u8, Fatal> {
    for Selected { scenario, variants } in select(selectors)? {
        let names: Vec<_> =
            variants.iter().map(|index| scenario.variants[*index].name.as_str()).collect();
        outln!("{}: {}", render::paint(render::STRONG, &scenario.name), scenario.title);
        outln!("    variants: {}", names.join(", "));
        scenario.source.iter().for_each(|source| outln!("    source: {source}"));
    }
    Ok(ALL_WELL)
}
