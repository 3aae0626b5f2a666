//! Seeded damage to what cuexit reads. `CUEXIT_FUZZ_SCALE=100` runs a hundred times as long.

use std::sync::atomic::{AtomicU64, Ordering};

use cuexit_calls::*;
use cuexit_check::{Ending, Options, Run};
use cuexit_scenario::format::Scenario;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::replay::{carried_away, failed_check};
use crate::support::{Folder, scaled};

/// Names the seed of a case that panics.
fn for_seeds(count: u64, mut case: impl FnMut(&mut Rng)) {
    for seed in 0..scaled(count) {
        let run = std::panic::AssertUnwindSafe(|| case(&mut Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "seed {seed}");
    }
}

fn pick<T: Clone>(random: &mut Rng, from: &[T]) -> T {
    from[random.usize(..from.len())].clone()
}

#[test]
fn no_file_panics_the_loader() {
    let all = cuexit_scenario::select("scenarios".as_ref(), &[]).unwrap();
    let texts: Vec<_> =
        all.iter().map(|it| std::fs::read_to_string(&it.scenario.path).unwrap()).collect();
    let words: Vec<_> = texts.iter().flat_map(|text| text.split_inclusive([' ', '\n'])).collect();
    let odd = [
        "é",
        "\u{feff}",
        "\0",
        "\r",
        "-1",
        "99999999999999999999",
        "1e999",
        "\"\"",
        "[]",
        "{}",
        "[[a]]\n",
        "1979-05-27",
        "a.b = ",
    ];
    let mut loaded = 0;
    for_seeds(10_000, |random| {
        let which = random.usize(..all.len());
        let mut parts: Vec<_> = texts[which].split_inclusive([' ', '\n']).collect();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..parts.len()), random.usize(..parts.len()));
            match random.u8(..4) {
                0 => parts.swap(at, other),
                1 => parts[at] = "",
                2 => parts[at] = pick(random, &odd),
                _ => parts[at] = pick(random, &words),
            }
        }
        let text = parts.concat();
        match Scenario::parse(&all[which].scenario.path, &text) {
            Ok(_) => loaded += 1,
            Err(problem) => {
                assert!(problem.span.is_none_or(|span| text.get(span).is_some()), "{text}")
            }
        }
    });
    assert!(loaded > 1000, "only {loaded} got through the whole loader");
}

/// Few values, so that events refer to each other.
fn value(random: &mut Rng) -> u64 {
    pick(random, &[0, 1, 2, 3, 4096, 4097, 8192, 1 << 45, u64::MAX - 1, u64::MAX])
}

fn any_kind(random: &mut Rng) -> Kind {
    pick(random, &Vec::from_iter(Kind::all()))
}

fn operand(random: &mut Rng, call: Call) -> Operand {
    let (word, len) = (value(random), value(random));
    let region = Region::from(Span { start: word, len }).repeated(value(random), value(random));
    let likely = [
        call.row().hands_out.unwrap_or(Kind::Context),
        Kind::Stream,
        Kind::Event,
        any_kind(random),
    ];
    let handle = Operand::Handle(pick(random, &likely), word);
    let others = [
        Operand::Read(region),
        Operand::Write(region),
        Operand::Pointer(
            pick(random, &[Source::Argument, Source::SmallStruct, Source::LargeStruct]),
            word,
        ),
        Operand::Lent(any_kind(random), word),
        Operand::Bytes(len),
        Operand::Number(len as u32),
        Operand::Callback(len),
        Operand::Records(word),
        Operand::RecordsAtStart(word),
        Operand::Awaits(word),
        Operand::AlwaysWaits(word, word & 1 == 0),
        Operand::SharedAs(word),
    ];
    if random.bool() { handle } else { pick(random, &others) }
}

fn log_something(random: &mut Rng, calls: &[Call], log: impl Fn(&Event<'_>)) {
    let (thread, word, call) = (random.u32(..3), value(random), pick(random, calls));
    if random.u8(..5) == 0 {
        let span = Span { start: word, len: value(random) };
        let events = [
            Event::Start { cuda_parent: Some(thread), simulated: random.bool() },
            Event::Survived { thread },
            Event::CallbackReturned { thread },
            Event::Thread { thread, number: word as u32, pthread: word },
            Event::Joined { pthread: word },
            Event::Cancelled { thread },
            Event::Phase { thread, phase: pick(random, &Phase::ALL) },
            Event::Callback { thread, token: word },
            Event::SetAside { kind: any_kind(random), value: word },
            Event::Signal { thread, number: random.i32(..), handled: random.bool(), stack: word },
            Event::Injected { thread, index: word as u16, injection: Injection::Answer },
            Event::ExitStatus(word as u8),
            Event::Object { span, bias: value(random), path: "a.so".into() },
            Event::Stack {
                id: word,
                frames: vec![value(random), value(random)].into(),
                python: Vec::new(),
            },
            Event::Notice { notice: pick(random, &Notice::ALL[1..]), text: "é".into() },
        ];
        return log(&pick(random, &events));
    }
    let operands: Vec<_> = (0..random.u8(..5)).map(|_| operand(random, call)).collect();
    let origin = Origin { cudart: random.u8(..9) == 0, callback: random.u8(..9) == 0 };
    log(&Event::Enter(Enter {
        thread,
        call,
        origin,
        stack: word,
        context: Current::Context(value(random)),
        operands: &operands,
    }));
    let code = if random.u8(..5) == 0 && call.action() != Action::Init {
        Code(pick(random, &[1, 3, 4, 201, 400, 600, 700, 709, 901]))
    } else {
        Code::SUCCESS
    };
    let effects = Effects {
        injected: random.bool(),
        context_born: random.bool(),
        context_died: random.bool(),
        broke_capture: random.u8(..9) == 0,
    };
    if random.u8(..20) > 0 {
        let new = call.row().hands_out.map(|kind| Operand::New(kind, value(random)));
        let outputs: Vec<_> =
            new.into_iter().chain((0..random.u8(..2)).map(|_| operand(random, call))).collect();
        log(&Event::Leave(Leave { thread, status: code, outputs: &outputs, effects }));
    }
}

#[test]
fn no_log_panics_the_reader_or_the_checker() {
    let words: Box<[_]> = (0..size_of::<log::Memory>() / 8).map(|_| AtomicU64::new(0)).collect();
    let memory: Box<log::Memory> = words.try_into().unwrap();
    // The control words, and the start of the first ring.
    let (mut rules, mut damaged, used) = (std::collections::BTreeSet::new(), 0, &memory[..12288]);
    let is_tracked = |call: &&Call| {
        !call.row().args.is_empty() || matches!(call.action(), Action::Queue | Action::Wait)
    };
    let tracked: Vec<_> = Call::ALL.iter().filter(is_tracked).copied().collect();
    for_seeds(1500, |random| {
        let mut run = Run::new(Options { leaks: true, ..Options::default() });
        for pid in 1..3 {
            used.iter().for_each(|word| word.store(0, Ordering::Relaxed));
            log::prepare(&memory);
            let writer = log::Writer::claim(&memory).unwrap();
            let mut calls: Vec<_> = (0..30).map(|_| pick(random, &tracked)).collect();
            calls.extend((0..5).map(|_| pick(random, Call::ALL)));
            let write =
                |event: &Event<'_>| writer.write(event, log::Order::AfterOthers, || false).unwrap();
            (0..150).for_each(|_| log_something(random, &calls, write));
            for _ in 0..random.u8(..5) {
                used[random.usize(..used.len())].fetch_xor(1 << random.u8(..64), Ordering::Relaxed);
            }
            let (mut reader, process) = (log::Reader::default(), run.add_process(pid));
            while reader.drain(&memory, |event| run.feed(process, event, |_, _| {})) {}
            damaged += u32::from(reader.is_damaged());
        }
        let stalled = Ending::Stalled { thread: 1, blocked_on: String::new() };
        run.end(1, &pick(random, &[Ending::Exited(0), Ending::Signalled(11), stalled]), |_, _| {});
        let findings =
            run.into_judgements(false).into_iter().flat_map(|(_, judged)| judged.findings);
        rules.extend(findings.map(|finding| finding.rule.id()));
    });
    assert!(rules.len() >= 12 && damaged > 0, "the logs reached only {rules:?}");
}

fn damage(random: &mut Rng, value: &mut Value) {
    let mut children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if !children.is_empty() && random.u8(..12) > 0 {
        let child = children.swap_remove(random.usize(..children.len()));
        return damage(random, child);
    }
    let choices = match value {
        Value::String(_) => json!(["", "é\u{1b}[2J\0", "..", "any@any:0", "devices=0"]),
        Value::Number(_) => json!([0, -1, 255, 1e300, u32::MAX, u64::MAX]),
        _ => json!([null, [], {}, true, 1e300, ["", true]]),
    };
    *value = pick(random, choices.as_array().unwrap());
}

#[test]
fn no_artifact_panics_replay() {
    let folder = Folder::new();
    folder.cuexit(&["new", "a"]);
    let of_scenario =
        carried_away(&folder, &folder.run(&["a:fixed", "--inject", "error@cuMemFree"]));
    let artifacts = [of_scenario, failed_check()]
        .map(|it| serde_json::from_str::<Value>(&it.read("a.json")).unwrap());
    for_seeds(200, |random| {
        let mut artifact = pick(random, &artifacts);
        (0..random.u8(1..3)).for_each(|_| damage(random, &mut artifact));
        folder.write("a.json", artifact.to_string());
        for options in [["--backend", "sim"], ["--html", "a.html"]] {
            let replayed = folder.cuexit(&["replay", "a.json", options[0], options[1]]);
            assert!(
                (0..=2).contains(&replayed.status) && !replayed.stderr.contains('\u{1b}'),
                "{}",
                replayed.stderr
            );
        }
    });
}
