//! From events to findings, with no shim and no driver.

use cuexit_calls::Operand::{Bytes, Handle, Lent, New, Number, Pointer, SharedAs, Write};
use cuexit_calls::{
    Call, Code, Current, Effects, Enter, Event, Kind, Leave, Operand, Origin, Phase, Source, Span,
};
use cuexit_check::{Ending, Finding, Options, Run};

const CONTEXT: u64 = 0xc000;
const MEMORY: u64 = 0x7000_0000_0000;
const A: Operand = Handle(Kind::Stream, 0xa0);
const B: Operand = Handle(Kind::Stream, 0xb0);
const EVENT: Operand = Handle(Kind::Event, 0xe0);
const BLOCK: Operand = Handle(Kind::Memory, MEMORY);

/// A run, and the process and thread that its next events come from.
struct Story {
    run: Run,
    process: usize,
    thread: u32,
    origin: Origin,
}

impl Story {
    /// A process with a context, the non-blocking streams A and B, and an event.
    fn new() -> Story {
        let run = Run::new(Options::default());
        let mut story = Story { run, process: 0, thread: 0, origin: Origin::default() };
        story.start(100, None);
        story.enter(Call::cuDevicePrimaryCtxRetain, &[Number(0)]);
        let born = Effects { context_born: true, ..Effects::default() };
        story.leave(Code::SUCCESS, &[New(Kind::Context, CONTEXT)], born);
        story.make(Call::cuStreamCreate, &[Number(1)], &[New(Kind::Stream, 0xa0)]);
        story.make(Call::cuStreamCreate, &[Number(1)], &[New(Kind::Stream, 0xb0)]);
        story.make(Call::cuEventCreate, &[Number(0)], &[New(Kind::Event, 0xe0)]);
        story
    }

    fn start(&mut self, pid: u32, cuda_parent: Option<u32>) {
        (self.process, self.thread) = (self.run.add_process(pid), pid);
        self.feed(&Event::Start { cuda_parent, simulated: false });
        self.go_to_new_thread(pid);
    }

    fn go_to_new_thread(&mut self, thread: u32) {
        self.thread = thread;
        self.feed(&Event::Thread { thread, number: thread % 100, pthread: thread.into() });
    }

    fn feed(&mut self, event: &Event<'_>) {
        self.run.feed(self.process, event, |_, _| {});
    }

    fn enter(&mut self, call: Call, operands: &[Operand]) {
        let (thread, origin, context) = (self.thread, self.origin, Current::Context(CONTEXT));
        let stack = call.id().into();
        self.feed(&Event::Enter(Enter { thread, call, origin, stack, context, operands }));
    }

    fn leave(&mut self, status: Code, outputs: &[Operand], effects: Effects) {
        self.feed(&Event::Leave(Leave { thread: self.thread, status, outputs, effects }));
    }

    fn make(&mut self, call: Call, inputs: &[Operand], outputs: &[Operand]) {
        self.enter(call, inputs);
        self.leave(Code::SUCCESS, outputs, Effects::default());
    }

    fn call(&mut self, call: Call, inputs: &[Operand]) {
        self.make(call, inputs, &[]);
    }

    fn answer(&mut self, call: Call, inputs: &[Operand], status: Code) {
        self.enter(call, inputs);
        self.leave(status, &[], Effects::default());
    }

    fn allocate(&mut self) {
        self.make(Call::cuMemAlloc_v2, &[Bytes(4096)], &[New(Kind::Memory, MEMORY)]);
    }

    fn fill(&mut self, stream: Operand) {
        self.call(
            Call::cuMemsetD8Async,
            &[Write(Span { start: MEMORY, len: 4096 }.into()), stream],
        );
    }

    fn findings(self) -> Vec<Finding> {
        self.run
            .into_judgements(false)
            .into_iter()
            .flat_map(|(_, judged)| judged.findings)
            .collect()
    }

    #[track_caller]
    fn finds(self, expected: &[&str]) {
        let name = |finding: &Finding| format!("{} {}", finding.severity, finding.rule);
        assert_eq!(self.findings().iter().map(name).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_second_free_points_at_both_and_at_the_allocation() {
    let mut story = Story::new();
    story.allocate();
    story.call(Call::cuMemFree_v2, &[BLOCK]);
    story.answer(Call::cuMemFree_v2, &[BLOCK], Code::INVALID_VALUE);
    let findings = story.findings();
    let labels: Vec<_> = findings[0].places.iter().map(|place| &*place.label).collect();
    assert_eq!(
        labels,
        ["released here", "it was released here", "the device memory was made here"]
    );
}

#[test]
fn an_address_that_is_handed_out_again_is_new() {
    let mut story = Story::new();
    for _ in 0..2 {
        story.allocate();
        story.call(Call::cuMemFree_v2, &[BLOCK]);
    }
    story.finds(&[]);
}

#[test]
fn a_free_ends_what_was_alive_at_its_start() {
    let mut story = Story::new();
    story.allocate();
    story.enter(Call::cuMemFree_v2, &[BLOCK]);
    // Another thread gets the same address before the free has returned.
    story.go_to_new_thread(101);
    story.allocate();
    story.thread = 100;
    story.leave(Code::SUCCESS, &[], Effects::default());
    story.call(
        Call::cuLaunchKernel,
        &[Handle(Kind::Function, 0xf0), Pointer(Source::Argument, MEMORY), A],
    );
    story.finds(&[]);
}

#[test]
fn an_event_orders_only_the_work_before_it() {
    for (records_again, expected) in [(false, &["error stream-race"][..]), (true, &[])] {
        let mut story = Story::new();
        story.allocate();
        story.call(Call::cuEventRecord, &[EVENT, A]);
        story.fill(A);
        if records_again {
            story.call(Call::cuEventRecord, &[EVENT, A]);
        }
        story.call(Call::cuStreamWaitEvent, &[EVENT, Number(0), B]);
        story.fill(B);
        story.finds(expected);
    }
}

#[test]
fn a_poll_orders_work_only_if_it_says_done() {
    for (answer, expected) in [(Code::NOT_READY, &["error stream-race"][..]), (Code::SUCCESS, &[])]
    {
        let mut story = Story::new();
        story.allocate();
        story.fill(A);
        story.answer(Call::cuStreamQuery, &[A], answer);
        story.fill(B);
        story.finds(expected);
    }
}

#[test]
fn a_pointer_to_freed_memory_counts_for_as_much_as_its_source() {
    for (source, expected) in [
        (Source::Argument, &["error use-after-release"][..]),
        (Source::SmallStruct, &["warning use-after-release"]),
        (Source::LargeStruct, &[]),
    ] {
        let mut story = Story::new();
        story.allocate();
        story.call(Call::cuMemFree_v2, &[BLOCK]);
        story.call(
            Call::cuLaunchKernel,
            &[Handle(Kind::Function, 0xf0), Pointer(source, MEMORY), A],
        );
        story.finds(expected);
    }
}

#[test]
fn a_stale_free_is_found_inside_newer_memory() {
    let mut story = Story::new();
    story.allocate();
    story.enter(Call::cuDevicePrimaryCtxReset_v2, &[Number(0)]);
    story.leave(Code::SUCCESS, &[], Effects { context_died: true, ..Effects::default() });
    story.enter(Call::cuDevicePrimaryCtxRetain, &[Number(0)]);
    let born = Effects { context_born: true, ..Effects::default() };
    story.leave(Code::SUCCESS, &[New(Kind::Context, CONTEXT)], born);
    story.make(Call::cuMemAlloc_v2, &[Bytes(8192)], &[New(Kind::Memory, MEMORY - 512)]);
    story.fill(Handle(Kind::Stream, 0));
    story.answer(Call::cuMemFree_v2, &[BLOCK], Code::INVALID_VALUE);
    story.finds(&["error use-after-context"]);
}

#[test]
fn the_end_of_a_range_is_no_use_of_the_allocation_that_follows() {
    const NEXT: u64 = MEMORY + 4096;
    for (begin, expected) in [(MEMORY, &[][..]), (NEXT, &["error use-after-release"])] {
        let mut story = Story::new();
        story.allocate();
        story.make(Call::cuMemAlloc_v2, &[Bytes(4096)], &[New(Kind::Memory, NEXT)]);
        story.call(Call::cuMemFree_v2, &[Handle(Kind::Memory, NEXT)]);
        let [begin, end] = [begin, NEXT].map(|address| Pointer(Source::Argument, address));
        story.call(Call::cuLaunchKernel, &[Handle(Kind::Function, 0xf0), begin, end, A]);
        story.finds(expected);
    }
}

#[test]
fn a_word_in_a_small_struct_is_doubted_only_if_it_could_be_a_count() {
    const LOW: u64 = 0x3_0200_0000;
    const HIGH: u64 = 0x7000_2000_0000;
    for (start, word, expected) in [
        (LOW, LOW, "error release-in-flight"),
        (LOW, LOW + 64, "warning release-in-flight"),
        (HIGH, HIGH + 64, "error release-in-flight"),
    ] {
        let mut story = Story::new();
        story.make(Call::cuMemAllocAsync, &[Bytes(4096), A], &[New(Kind::PooledMemory, start)]);
        story.call(
            Call::cuLaunchKernel,
            &[Handle(Kind::Function, 0xf0), Pointer(Source::SmallStruct, word), A],
        );
        story.call(Call::cuMemFreeAsync, &[Handle(Kind::Memory, start), B]);
        story.finds(&[expected]);
    }
}

#[test]
fn a_lent_handle_is_no_leak() {
    let mut story =
        Story { run: Run::new(Options { leaks: true, ..Options::default() }), ..Story::new() };
    story.start(100, None);
    story.make(Call::cuGraphChildGraphNodeGetGraph, &[], &[Lent(Kind::Graph, 0x10)]);
    story.make(Call::cuGraphCreate, &[], &[New(Kind::Graph, 0x20)]);
    story.run.end(story.process, &Ending::Exited(0), |_, _| {});
    story.finds(&["note leak"]);
}

#[test]
fn not_permitted_shows_a_callback_only_inside_one() {
    for (callback, expected) in [(true, &["error call-in-callback"][..]), (false, &[])] {
        let mut story = Story::new();
        story.origin.callback = callback;
        story.answer(Call::cuMemCreate, &[Bytes(4096)], Code::NOT_PERMITTED);
        story.finds(expected);
    }
}

#[test]
fn a_call_that_never_returned_is_judged() {
    let mut story = Story::new();
    story.call(Call::cuStreamDestroy_v2, &[A]);
    story.enter(Call::cuStreamSynchronize, &[A]);
    story.finds(&["error use-after-release"]);
}

#[test]
fn a_release_after_shutdown_is_found() {
    let mut story = Story::new();
    story.allocate();
    story.feed(&Event::Phase { thread: 100, phase: Phase::DriverGone });
    story.answer(Call::cuMemFree_v2, &[BLOCK], Code::DEINITIALIZED);
    story.finds(&["error call-after-shutdown"]);
}

#[test]
fn a_forked_child_is_shown_where_its_parent_made_the_memory() {
    let mut story = Story::new();
    story.allocate();
    story.start(200, Some(100));
    story.answer(Call::cuMemFree_v2, &[BLOCK], Code::NOT_INITIALIZED);
    let findings = story.findings();
    assert_eq!(findings[0].rule.to_string(), "call-after-fork");
    assert!(findings[0].places.iter().any(|place| place.label.starts_with("the parent made")));
}

#[test]
fn an_import_is_joined_to_its_export_whichever_log_is_read_first() {
    let mut story = Story::new();
    story.start(200, None);
    story.make(
        Call::cuIpcOpenMemHandle_v2,
        &[SharedAs(7)],
        &[New(Kind::ImportedMemory, MEMORY), Bytes(4096)],
    );
    story.call(Call::cuIpcCloseMemHandle, &[BLOCK]);
    story.answer(Call::cuIpcCloseMemHandle, &[BLOCK], Code::INVALID_VALUE);
    (story.process, story.thread) = (0, 100);
    story.allocate();
    story.make(Call::cuIpcGetMemHandle, &[BLOCK], &[SharedAs(7)]);
    let findings = story.findings();
    assert_eq!(findings[0].places.last().unwrap().label, "another process shared it here");
}
