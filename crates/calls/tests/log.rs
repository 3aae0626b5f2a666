//! The event log, from its writers to its reader.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use cuexit_calls::log::{self, Memory, Order, Reader, Writer};
use cuexit_calls::*;

fn memory() -> Box<Memory> {
    let words: Box<[_]> = (0..size_of::<Memory>() / 8).map(|_| AtomicU64::new(0)).collect();
    let memory: Box<Memory> = words.try_into().unwrap();
    log::prepare(&memory);
    memory
}

fn write(writer: &Writer<'_>, event: &Event<'_>) {
    let wait = || {
        std::thread::yield_now();
        true
    };
    writer.write(event, Order::AfterOthers, wait).unwrap();
}

fn tokens(reader: &mut Reader, memory: &Memory) -> Vec<u64> {
    let mut tokens = Vec::new();
    reader.drain(memory, |event| match event {
        Event::Callback { token, .. } => tokens.push(*token),
        other => panic!("{other:?}"),
    });
    tokens
}

#[test]
fn every_event_comes_back_as_written() {
    let span = Span { start: 1 << 45, len: 80 << 30 };
    let operands = &[
        Operand::Handle(Kind::GraphExec, u64::MAX),
        Operand::New(Kind::Array, 1),
        Operand::Lent(Kind::Graph, 2),
        Operand::Read(span.into()),
        Operand::Write(Region::from(span).repeated(3, 81 << 30).repeated(2, 1 << 40)),
        Operand::Pointer(Source::SmallStruct, 7),
        Operand::Bytes(8),
        Operand::Number(9),
        Operand::Place(Place::Managed),
        Operand::Callback(10),
        Operand::Records(11),
        Operand::RecordsAtStart(12),
        Operand::Awaits(13),
        Operand::Signals,
        Operand::HidesOrder,
        Operand::AlwaysWaits(14, true),
        Operand::SharedAs(15),
    ];
    let (thread, call, context) = (u32::MAX, *Call::ALL.last().unwrap(), Current::Context(2));
    let origin = Origin { cudart: false, callback: true };
    let effects =
        Effects { context_born: true, context_died: false, broke_capture: true, injected: true };
    let python = vec![PythonLine { file: "é.py".into(), function: "main".into(), line: 3 }];
    let events = [
        Event::Enter(Enter { thread, call, origin, stack: 1, context, operands }),
        Event::Leave(Leave { thread, status: Code::UNKNOWN, outputs: operands, effects }),
        Event::Cancelled { thread },
        Event::Start { cuda_parent: Some(4), simulated: true },
        Event::Survived { thread: 2 },
        Event::Panic { thread: 2, stack: 9 },
        Event::CallbackReturned { thread: 3 },
        Event::Alarm { millis: 9 },
        Event::Inputs { thread: 1, operands: &[Operand::Signals] },
        Event::Thread { thread, number: 2, pthread: 6 },
        Event::DriverThread { thread },
        Event::Joined { pthread: 6 },
        Event::Phase { thread, phase: Phase::DriverGone },
        Event::SetAside { kind: Kind::Stream, value: 3 },
        Event::Signal { thread, number: 11, handled: true, stack: 1 },
        Event::ExitStatus(255),
        Event::Injected { thread, index: 63, injection: Injection::Signal(2) },
        Event::Object { span, bias: 1, path: "/lib/a.so".into() },
        Event::Stack { id: 1, frames: vec![1, 2].into(), python },
        Event::Notice { notice: Notice::Name, text: String::new() },
    ];
    let memory = memory();
    let writer = Writer::claim(&memory).unwrap();
    events.iter().for_each(|event| write(&writer, event));
    let mut expected = events.iter();
    Reader::default().drain(&memory, |event| assert_eq!(Some(event), expected.next()));
    assert_eq!(expected.next(), None);
}

#[test]
fn the_longest_call_fits() {
    let rows = Region::from(Span { start: 1, len: 1 }).repeated(2, 3);
    let outputs = &vec![Operand::Read(rows); MAX_OPERANDS + 16];
    let event =
        Event::Leave(Leave { thread: 1, status: Code(0), outputs, effects: Effects::default() });
    let memory = memory();
    Writer::claim(&memory).unwrap().write(&event, Order::AfterOthers, || false).unwrap();
    assert!(Reader::default().drain(&memory, |read| assert_eq!(*read, event)));
}

#[test]
fn threads_are_read_in_the_order_in_which_they_saw_each_other() {
    const TOTAL: u64 = 600_000;
    let (memory, mut reader, counter) = (memory(), Reader::default(), Mutex::new(0..TOTAL));
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let writer = Writer::claim(&memory).unwrap();
                while let mut counter = counter.lock().unwrap()
                    && let Some(token) = counter.next()
                {
                    write(&writer, &Event::Callback { thread: 0, token });
                }
            });
        }
        let mut read = Vec::new();
        while read.len() < TOTAL as usize {
            read.extend(tokens(&mut reader, &memory));
        }
        assert!(read.into_iter().eq(0..TOTAL));
    });
}

#[test]
fn a_writer_refuses_the_handler_that_interrupts_it() {
    let (memory, event) = (memory(), Event::Callback { thread: 0, token: 1 });
    let (writer, mut refused) = (Writer::claim(&memory).unwrap(), false);
    while !refused {
        let interrupt = || {
            refused = writer.write(&event, Order::AfterOthers, || false).is_err();
            false
        };
        writer.write(&event, Order::AfterOthers, interrupt).unwrap();
    }
    let mut reader = Reader::default();
    assert!(!tokens(&mut reader, &memory).is_empty() && !reader.is_damaged());
}

#[test]
fn a_changed_record_that_still_decodes_is_reported() {
    let (memory, mut reader) = (memory(), Reader::default());
    write(&Writer::claim(&memory).unwrap(), &Event::Callback { thread: 0, token: 12345 });
    memory
        .iter()
        .find(|word| word.load(Ordering::Relaxed) == 12345)
        .unwrap()
        .store(2, Ordering::Relaxed);
    assert!(tokens(&mut reader, &memory).is_empty() && reader.is_damaged());
}

#[test]
fn a_scribbled_log_is_reported() {
    let (memory, mut reader) = (memory(), Reader::default());
    memory.iter().for_each(|word| word.store(0xabab_abab_abab_abab, Ordering::Relaxed));
    assert!(tokens(&mut reader, &memory).is_empty() && reader.is_damaged());
}
