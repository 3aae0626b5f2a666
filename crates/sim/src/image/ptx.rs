//! The declarations in PTX.

use cuexit_calls::Code;

use super::{Contents, Global, Params};
use crate::driver::Stop;

pub fn parse(text: &str) -> Result<Contents, Stop> {
    let code: Vec<&str> = text.lines().filter_map(|line| line.split("//").next()).collect();
    let code = code.join("\n");
    if !code.contains(".version") {
        return Err(Code::INVALID_IMAGE.into());
    }
    let kernels: Option<_> = code.split(".entry").skip(1).map(parse_entry).collect();
    let globals = code.split(';').filter_map(parse_global).collect();
    Ok(Contents { kernels: kernels.ok_or(Code::INVALID_PTX)?, globals })
}

/// The size of the first type among these words, such as `.u64`.
fn unit_size(words: &[&str]) -> Option<u64> {
    words.iter().find_map(|word| Some(word.strip_prefix('.')?.get(1..)?.parse::<u64>().ok()? / 8))
}

fn array_len(declaration: &str) -> Option<u64> {
    declaration
        .split_once('[')
        .map_or(Some(1), |(_, rest)| rest.split(']').next()?.trim().parse().ok())
}

/// Parses a statement that ends in `.global .align 4 .b8 name[8] = {1, 2}`.
fn parse_global(statement: &str) -> Option<(String, Global)> {
    let (head, values) = statement.split_once('=').unwrap_or((statement, ""));
    let words: Vec<&str> = head.split_whitespace().collect();
    let words = &words[words.iter().rposition(|it| [".global", ".const"].contains(it))?..];
    let (unit, name) = (unit_size(words)?, words.last()?);
    let number = |text: &str| match text.trim() {
        hex if hex.starts_with('0') && hex.len() > 2 => u64::from_str_radix(hex.get(2..)?, 16).ok(),
        decimal => decimal.parse::<i128>().ok().map(|it| it as u64),
    };
    let values = values.split(['{', '}', ',']).filter(|it| !it.trim().is_empty());
    let bytes = |text| number(text).unwrap_or(0).to_le_bytes().into_iter().take(unit as usize);
    let global = Global {
        len: unit.checked_mul(array_len(name)?)?,
        initial: values.flat_map(bytes).collect(),
        managed: head.contains(".managed"),
    };
    Some((name.split('[').next()?.into(), global))
}

/// Parses `name(.param .u64 a, .param .align 8 .b8 b[24]) { ...`.
fn parse_entry(text: &str) -> Option<(String, Params)> {
    let head = text.split(['{', ';']).next()?;
    let (name, rest) = head.split_once('(').unwrap_or((head, ")"));
    let (mut params, mut end) = (Params::new(), 0u64);
    for param in rest.split_once(')')?.0.split(',').filter(|it| !it.trim().is_empty()) {
        let words: Vec<&str> = param.split_whitespace().collect();
        let (unit, count) = (unit_size(&words)?, array_len(param)?);
        // After `.ptr`, an alignment is that of the memory pointed to.
        let own = words.split(|word| *word == ".ptr").next()?;
        let align = own.windows(2).find(|pair| pair[0] == ".align").map(|pair| pair[1].parse());
        let offset = end.checked_next_multiple_of(align.unwrap_or(Ok(unit)).ok()?)?;
        let size = unit.checked_mul(count)?;
        params.push((offset, size));
        end = offset.checked_add(size)?;
    }
    Some((name.split_whitespace().next()?.to_string(), params))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_laid_out_by_alignment() {
        let ptx = ".version 8.0\n// .entry commented()\n.visible .entry k(\n.param .u32 a,\n\
            .param .u64 .ptr .align 1 b, .param .align 16 .b8 c[24], .param .f32 d) .maxntid 1 {}\n\
            .entry bare { ret; }";
        let kernels = parse(ptx).unwrap().kernels;
        assert_eq!(kernels["k"], [(0, 4), (8, 8), (16, 24), (40, 4)]);
        assert_eq!(kernels["bare"], []);
        assert_eq!(kernels.len(), 2);
    }

    #[test]
    fn globals_have_their_size_and_first_bytes() {
        let ptx = ".version 8.0\n.global .align 4 .u16 a[3] = {1, -1};\n\
            .const .f32 b = 0f3F800000;\n.entry k() { st.global.u32 [a], 1; }";
        let globals = parse(ptx).unwrap().globals;
        assert_eq!((globals["a"].len, &globals["a"].initial[..]), (6, &[1, 0, 255, 255][..]));
        assert_eq!(globals["b"].initial, 1f32.to_le_bytes());
        assert_eq!(globals.len(), 2);
    }
}
