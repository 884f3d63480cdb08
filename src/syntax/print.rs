//! Prints a function from its tables. Names from the source are kept, and comments are dropped.

use std::fmt::NumBuffer;
use std::sync::LazyLock;

use cranelift_entity::EntityRef;
use memchr::memmem::Finder;

use super::statements::{comment_start, line_end};
use crate::ir::{Block, EntitySet, Function, Inst, Value};

const LINE_START: &str = "\n  ";

/// Appends the text of `f`, from `sil` to the end of its last line.
pub fn print_function(f: &Function<'_>, out: &mut String) {
    let printer = Printer::new(f);
    let header = f.header();
    let space = if header.qualifiers.is_empty() { "" } else { " " };
    out.extend(["sil ", header.qualifiers, space, "@", header.name, " : ", header.ty, " {\n"]);
    out.extend(f.effects.iter().flat_map(|&line| [line, "\n"]));
    let blocks_start = out.len();
    if has_new_forward_reference(f) {
        let unreachable = f.blocks().filter(|&block| !f.cfg().is_reachable(block));
        f.cfg().reverse_postorder().iter().copied().chain(unreachable).for_each(|block| printer.block(block, out));
    } else {
        f.blocks().for_each(|block| printer.block(block, out));
    }
    if SLASHES.find(&out.as_bytes()[blocks_start..]).is_some() {
        mark_slashes_in_names(out, blocks_start);
    }
    out.extend(["} // end sil function '", header.name, "'"]);
}

static SLASHES: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("//"));

/// Swift prints member names unquoted, so only a comment after one shows that its `//` starts none.
#[cold]
fn mark_slashes_in_names(out: &mut String, start: usize) {
    let text = out.split_off(start);
    let mut rest = &text[..];
    while !rest.is_empty() {
        // A `"""` string may take the code past some line breaks.
        let code_end = comment_start(rest);
        let end = line_end(rest, code_end);
        out.extend([&rest[..end], if code_end < end { " // id: none\n" } else { "\n" }]);
        rest = rest.get(end + 1..).unwrap_or("");
    }
}

/// The line of one instruction, without indentation.
pub fn print_inst(f: &Function<'_>, inst: Inst) -> String {
    let mut out = String::new();
    Printer::new(f).inst(inst, &mut out);
    out
}

/// Whether an edit put a use above its definition. Swift would then need a type on the use,
/// which we may not know, so the blocks are printed in an order that has no such use.
fn has_new_forward_reference(f: &Function<'_>) -> bool {
    if f.block_capacity() <= 2 {
        return false;
    }
    let position = f.layout_positions();
    let position_of = |inst| position[f.block_of(inst).index()];
    let edited: EntitySet<Inst> = f.storage.edited_insts.iter().copied().filter(|&inst| !f.is_erased(inst)).collect();
    edited.iter().any(|inst| {
        f.operands(inst).any(|value| {
            !f.def_inst(value).is_some_and(|def| f.is_erased(def))
                && position[f.def_block(value).index()] > position_of(inst)
        }) || f.results(inst).flat_map(|result| f.users(result)).any(|user| position_of(user) < position_of(inst))
    })
}

struct Printer<'p, 'a> {
    f: &'p Function<'a>,
    /// A new value or block is numbered by its index plus these, which no source name reaches.
    value_base: std::cell::OnceCell<u64>,
    block_base: std::cell::OnceCell<u64>,
}

/// What to add to the index of an unnamed entity so that it clashes with none of `names`.
fn numbering_base<'n>(names: impl Iterator<Item = &'n str> + Clone, prefix: &str) -> u64 {
    let first_unnamed = names.clone().position(str::is_empty).unwrap_or(0) as u64;
    let numbers = names.filter_map(|name| name.strip_prefix(prefix)?.parse::<u32>().ok());
    numbers.max().map_or(0, |highest| (u64::from(highest) + 1).saturating_sub(first_unnamed))
}

impl<'p, 'a> Printer<'p, 'a> {
    fn new(f: &'p Function<'a>) -> Self {
        Self { f, value_base: Default::default(), block_base: Default::default() }
    }

    fn value(&self, value: Value, out: &mut String) {
        let values = &self.f.storage.values;
        match values[value].name {
            "" => {
                let base = self.value_base.get_or_init(|| numbering_base(values.values().map(|data| data.name), "%"));
                out.extend(["%", (base + value.index() as u64).format_into(&mut NumBuffer::new())]);
            }
            name => *out += name,
        }
    }

    fn label(&self, block: Block, out: &mut String) {
        let blocks = &self.f.storage.blocks;
        match blocks[block].name {
            "" => {
                let base = self.block_base.get_or_init(|| numbering_base(blocks.values().map(|data| data.name), "bb"));
                out.extend(["bb", (base + block.index() as u64).format_into(&mut NumBuffer::new())]);
            }
            name => *out += name,
        }
    }

    fn block(&self, block: Block, out: &mut String) {
        if block != self.f.entry() {
            out.push('\n');
        }
        self.label(block, out);
        let arguments = self.f.arguments(block);
        for (index, &argument) in arguments.iter().enumerate() {
            *out += if index == 0 { "(" } else { ", " };
            self.value(argument, out);
            out.extend([" : ", self.f.storage.values[argument].annotation]);
        }
        *out += if arguments.is_empty() { ":" } else { "):" };
        for inst in self.f.insts(block) {
            if let Some(line) = self.source_line(inst) {
                *out += line;
            } else {
                *out += LINE_START;
                self.inst(inst, out);
            }
        }
        out.push('\n');
    }

    /// An instruction that no edit has touched as the source has it, from the line break before it,
    /// if it has a line to itself and names its results.
    #[inline]
    fn source_line(&self, inst: Inst) -> Option<&'a str> {
        let (body, data) = (self.f.body, &self.f.storage.insts[inst]);
        let start = (data.source_offset as usize).wrapping_sub(self.f.body_offset);
        let text_start = data.text.as_ptr().addr().wrapping_sub(body.as_ptr().addr());
        if data.is_edited | ((start == text_start) & (data.results.len > 0)) {
            return None;
        }
        let line = body.get(start.wrapping_sub(LINE_START.len())..text_start.wrapping_add(data.text.len()))?;
        line.starts_with(LINE_START).then_some(line)
    }

    fn inst(&self, inst: Inst, out: &mut String) {
        let (f, data) = (self.f, &self.f.storage.insts[inst]);
        let is_left_unnamed = |value| f.storage.values[value].name.is_empty() && !data.is_edited && !f.is_used(value);
        match f.results(inst).len() {
            0 => {}
            1 if is_left_unnamed(f.result(inst)) => {}
            1 => {
                self.value(f.result(inst), out);
                *out += " = ";
            }
            _ => {
                for (index, result) in f.results(inst).enumerate() {
                    *out += if index == 0 { "(" } else { ", " };
                    self.value(result, out);
                }
                *out += ") = ";
            }
        }
        if data.is_edited {
            f.fill_holes(
                inst,
                data.text,
                out,
                |out, operand| self.value(f.used_value(operand), out),
                |out, block| self.label(block, out),
            );
        } else {
            *out += data.text;
        }
    }
}
