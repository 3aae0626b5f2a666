//! `cuexit list`.

use std::collections::BTreeSet;

use cuexit_scenario::Selected;
use cuexit_scenario::format::{Scenario, Variant, closest};

use crate::args::ListArgs;
use crate::render::{self, outln};
use crate::status::{ALL_WELL, Fatal};

pub fn list(args: &ListArgs) -> Result<u8, Fatal> {
    let mut selected = args.choice.select()?;
    let classes: BTreeSet<_> = selected.iter().map(|it| it.scenario.class()).collect();
    selected.retain(|Selected { scenario, .. }| {
        let is_from = |project: &String| {
            scenario.sources.iter().any(|it| it.to_lowercase().contains(&project.to_lowercase()))
        };
        args.class.as_ref().is_none_or(|class| *class == scenario.class())
            && args.rule.is_none_or(|rule| scenario.rules().contains(&rule))
            && args.project.as_ref().is_none_or(is_from)
    });
    if selected.is_empty() {
        let near = args
            .class
            .as_ref()
            .filter(|it| !classes.contains(*it))
            .and_then(|it| closest(it, classes.iter().map(String::as_str)));
        let hint = near.map(|it| format!("; did you mean `{it}`?")).unwrap_or_default();
        return Err(args.choice.no_match(format!("no scenario matches{hint}")));
    }
    if args.markdown {
        outln!("| class | scenario | source | rules | backends |\n|---|---|---|---|---|");
        selected.iter().for_each(|it| outln!("{}", row(&it.scenario)));
        return Ok(ALL_WELL);
    }
    for Selected { scenario, variants } in selected {
        let names: Vec<_> =
            variants.iter().map(|index| scenario.variants[*index].name.as_str()).collect();
        outln!(
            "{}/{}: {}",
            scenario.class(),
            render::paint(render::STRONG, &scenario.name),
            scenario.title
        );
        outln!("    variants: {}", names.join(", "));
        scenario.sources.iter().for_each(|source| outln!("    source: {source}"));
    }
    Ok(ALL_WELL)
}

fn row(scenario: &Scenario) -> String {
    let link = |url: &String| match url.split('/').collect::<Vec<_>>()[..] {
        [_, "", "github.com", _, project, _, number] => format!("[{project}#{number}]({url})"),
        _ => url.clone(),
    };
    let need = |variant: &Variant| {
        let it = variant.requires;
        let needs = [
            it.simulator.then(|| "sim only".to_string()),
            it.devices.map(|count| format!("{count} GPUs")),
            it.compute_capability.map(|wanted| format!("compute capability {}", wanted.0)),
            it.cuda.map(|wanted| format!("CUDA {}", wanted.0)),
        ];
        needs.into_iter().flatten().next().map(|need| format!("; `{}`: {need}", variant.name))
    };
    let cells = [
        scenario.class(),
        format!("`{}`: {}", scenario.name, scenario.title.replace('<', "&lt;")),
        scenario.sources.iter().map(link).collect::<Vec<_>>().join(", "),
        scenario.rules().iter().map(|rule| format!("`{rule}`")).collect::<Vec<_>>().join(", "),
        format!("GPU and sim{}", scenario.variants.iter().filter_map(need).collect::<String>()),
    ];
    format!("| {} |", cells.map(|cell| cell.replace('|', "\\|").replace('\n', " ")).join(" | "))
}
