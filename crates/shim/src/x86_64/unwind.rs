//! A stack walker that is fast enough for every launch, and needs no frame pointers.
//!
//! The unwind tables are read once for each return address and boiled down to a rule of one word.
//! A walk reads nothing outside the thread's stack, so a wrong rule ends it and cannot crash it.

use std::sync::atomic::{AtomicU64, Ordering};

use cuexit_calls::Span;
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindSection, X86_64,
};

use crate::stack::objects::Objects;

const INDEX_BITS: u32 = 13;
const RULE_BITS: u32 = 30;

/// `address >> INDEX_BITS << RULE_BITS | rule`. The index holds the rest of the address.
static RULES: [AtomicU64; 1 << INDEX_BITS] = [const { AtomicU64::new(0) }; 1 << INDEX_BITS];

#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: u64,
    pub sp: u64,
    pub bp: u64,
}

/// How to get from a frame to its caller's. Zero ends the walk.
#[derive(Clone, Copy)]
struct Rule(u64);

impl Rule {
    fn new(from_bp: bool, frame_bytes: i64, bp_slot_bytes: i64) -> Option<Rule> {
        let fits = (8..1 << 24).contains(&frame_bytes) && (0..1 << 11).contains(&bp_slot_bytes);
        fits.then(|| {
            Rule(
                (frame_bytes as u64 / 8) << 9
                    | (bp_slot_bytes as u64 / 8) << 1
                    | u64::from(from_bp),
            )
        })
    }

    fn is_from_bp(self) -> bool {
        self.0 & 1 == 1
    }

    /// The caller's stack pointer.
    fn frame_end(self, registers: Registers) -> u64 {
        (if self.is_from_bp() { registers.bp } else { registers.sp })
            .wrapping_add((self.0 >> 9) * 8)
    }

    /// How far below the frame's end the caller's `rbp` is kept, or 0 if it is unchanged.
    fn bp_slot(self) -> u64 {
        (self.0 >> 1 & 0xff) * 8
    }
}

pub fn forget_rules() {
    crate::stack::clear(&RULES);
}

/// Something that a walk's result depends on.
pub enum Input {
    /// The frame pointer that it started with.
    FirstBp,
    Word {
        address: u64,
        value: u64,
    },
}

/// Gives `found` up to `limit` frames, innermost first.
#[inline(always)]
pub fn walk(
    mut at: Registers,
    stack: Span,
    limit: usize,
    objects: Objects,
    mut depends_on: impl FnMut(Input),
    mut found: impl FnMut(u64),
) {
    found(at.pc);
    // A fiber or a signal handler runs on a stack whose bounds are unknown.
    if !stack.contains(at.sp) {
        return;
    }
    let (low, high) = (at.sp, stack.end());
    // SAFETY: only called with addresses in the live part of this thread's stack.
    let read = |address: u64| unsafe { (address as *const u64).read_unaligned() };
    // Most code keeps ordinary values in `rbp`, so it counts only once a rule uses it.
    let mut unused_bp = Some(Input::FirstBp);
    for _ in 1..limit {
        let rule = rule_for(at.pc, objects);
        if let Some(input) = unused_bp.take_if(|_| rule.is_from_bp()) {
            depends_on(input);
        }
        let end = rule.frame_end(at);
        if end < at.sp + 8 || end > high {
            return;
        }
        let address = end - rule.bp_slot();
        if address != end && address >= low {
            at.bp = read(address);
            unused_bp = Some(Input::Word { address, value: at.bp });
        }
        (at.pc, at.sp) = (read(end - 8), end);
        depends_on(Input::Word { address: end - 8, value: at.pc });
        found(at.pc);
    }
}

#[inline(always)]
fn rule_for(pc: u64, objects: Objects) -> Rule {
    let tag = pc >> INDEX_BITS;
    let slot = &RULES[(pc ^ tag) as usize % RULES.len()];
    let entry = slot.load(Ordering::Relaxed);
    if entry >> RULE_BITS == tag {
        return Rule(entry & ((1 << RULE_BITS) - 1));
    }
    let rule = read_rule(pc.wrapping_sub(1), objects).unwrap_or(Rule(0));
    slot.store(tag << RULE_BITS | rule.0, Ordering::Relaxed);
    rule
}

/// Room for gimli on the stack, because a signal handler cannot allocate.
struct OnStack;

impl gimli::UnwindContextStorage<usize> for OnStack {
    type Rules = [(gimli::Register, RegisterRule<usize>); 10];
    type Stack = [gimli::UnwindTableRow<usize, Self>; 3];
}

#[cold]
#[inline(never)]
fn read_rule(address: u64, objects: Objects) -> Option<Rule> {
    let object = objects.containing(address)?;
    // SAFETY: both tables lie in the object, which is loaded. Only records that the header's index
    // points to are read, so the end of the object serves as the end of `.eh_frame`.
    let bytes = |start: u64, end: u64| unsafe {
        std::slice::from_raw_parts(start as *const u8, end.saturating_sub(start) as usize)
    };
    let header = object.eh_frame_hdr?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(header.start);
    let header =
        EhFrameHdr::new(bytes(header.start, header.end()), NativeEndian).parse(&bases, 8).ok()?;
    let start = header.eh_frame_ptr().direct().ok()?;
    let (frames, bases) =
        (EhFrame::new(bytes(start, object.end), NativeEndian), bases.set_eh_frame(start));

    let mut context = gimli::UnwindContext::<usize, OnStack>::new_in();
    let row = header
        .table()?
        .unwind_info_for_address(&frames, &bases, &mut context, address, EhFrame::cie_from_offset)
        .ok()?;
    let CfaRule::RegisterAndOffset { register: base @ (X86_64::RSP | X86_64::RBP), offset } =
        *row.cfa()
    else {
        return None;
    };
    let Some(RegisterRule::Offset(-8)) = row.register(X86_64::RA) else { return None };
    let bp_slot =
        if let Some(RegisterRule::Offset(slot)) = row.register(X86_64::RBP) { -slot } else { 0 };
    Rule::new(base == X86_64::RBP, offset, bp_slot)
}
