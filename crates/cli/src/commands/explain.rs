//! `cuexit explain`, which prints from the manual.

use cuexit_check::Rule;
use cuexit_scenario::format::closest;

use crate::render::outln;
use crate::status::{ALL_WELL, Fatal};

const MANUAL: &str = include_str!("../../../../docs/rules.md");

/// The manual's section on a rule. Its first paragraph is one line.
fn section(rule: Rule) -> &'static str {
    let after_heading = MANUAL.split_once(&format!("\n## {rule}\n")).map_or("", |(_, rest)| rest);
    after_heading.split("\n## ").next().unwrap_or("").trim()
}

pub fn explain(id: Option<&str>) -> Result<u8, Fatal> {
    let Some(id) = id else {
        for rule in Rule::ALL {
            outln!(
                "{:28} {:8} {}",
                rule.id(),
                rule.severity().to_string(),
                section(*rule).lines().next().unwrap_or("")
            );
        }
        return Ok(ALL_WELL);
    };
    let rule: Rule = id.parse().map_err(|_| {
        let hint = closest(id, Rule::IDS.iter().copied())
            .map_or("`cuexit explain` lists them".into(), |it| format!("did you mean `{it}`?"));
        Fatal::Message(format!("there is no rule `{id}`; {hint}"))
    })?;
    outln!("{rule} ({})\n\n{}", rule.severity(), section(rule));
    Ok(ALL_WELL)
}
