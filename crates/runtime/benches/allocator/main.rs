//! The arena beside the driver's pool and PyTorch's caching allocator, on a GPU. `ci/bench/runtime`
//! runs it. A time is that of one free and one allocation, as each thread sees it.

mod launch;
mod peers;
mod trace;

use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use cudarc::driver::{CudaContext, CudaStream};

use peers::{Allocator, PEERS, TORCH_VAR};
use trace::{Step, Trace};

const STEPS: usize = 20_000;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Plays each thread's trace `laps` times, and returns the slowest thread's time.
fn play(
    context: &CudaContext,
    allocator: &dyn Allocator,
    work: &[(Vec<Step>, Vec<Arc<CudaStream>>)],
    laps: u64,
) -> Duration {
    let start = &Barrier::new(work.len());
    std::thread::scope(|scope| {
        let spawn = |(steps, streams): &'_ (Vec<Step>, Vec<_>)| {
            context.bind_to_thread().unwrap();
            start.wait();
            let began = Instant::now();
            (0..laps).for_each(|_| allocator.play(steps, streams));
            began.elapsed()
        };
        let threads: Vec<_> = work.iter().map(|work| scope.spawn(move || spawn(work))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).max().unwrap()
    })
}

fn main() {
    let short = Duration::from_millis(200);
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(short)
        .measurement_time(2 * short)
        .configure_from_args();
    let seed = std::env::var("CUEXIT_BENCH_SEED").map_or(2027, |seed| seed.parse().unwrap());
    let context = CudaContext::new(0).unwrap();
    let mut table = Vec::new();
    for (trace, threads) in Trace::ALL.into_iter().flat_map(|trace| [(trace, 1), (trace, 8)]) {
        let streams = || (0..trace.streams()).map(|_| context.new_stream().unwrap()).collect();
        let work: Vec<_> =
            (0..threads).map(|thread| (trace.steps(seed + thread, STEPS), streams())).collect();
        let name = format!("{} x{threads}", trace.name());
        let mut group = criterion.benchmark_group(&name);
        group.sampling_mode(SamplingMode::Flat);
        for (peer, make) in PEERS
            .into_iter()
            .filter(|(peer, _)| *peer != "torch" || std::env::var_os(TORCH_VAR).is_some())
        {
            let (mut allocator, mut samples) = (None, Vec::new());
            group.bench_function(peer, |bencher| {
                let allocator = allocator.get_or_insert_with(|| make(&context));
                bencher.iter_custom(|laps| {
                    let time = play(&context, allocator.as_ref(), &work, laps);
                    samples.push(time.as_secs_f64() * 1e9 / (laps as f64 * STEPS as f64));
                    time
                });
            });
            table.extend(allocator.map(|it| {
                format!(
                    "{name:16} {peer:7} {:9.1} ns {:8} MiB at peak",
                    median(samples),
                    it.peak_reserved() >> 20
                )
            }));
        }
    }
    println!("{}", table.join("\n"));
    launch::compare(&context);
}
