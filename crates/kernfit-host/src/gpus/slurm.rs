//! What Slurm's `sinfo` and `scontrol show nodes` print.

use kernfit_report::words;
use kernfit_target::{Gpu, processor_name};
use lazy_regex::{regex, regex_captures};

use super::{error::FleetError, found::Found};

/// A list such as `gpu[0-999999999]` is no cluster's.
const MOST_NODES: usize = 100_000;

/// Whether `text` is Slurm's.
pub(super) fn is_slurms(text: &str) -> bool {
    regex!(r"(?m)^\W*NodeName=|\b(NODELIST|HOSTNAMES)\b|[\s|]gpu:[\w.-]+:\d+(\(|\s|,|$)")
        .is_match(text)
}

/// The names in a list such as `gpu[01-03,07],big1`.
fn hosts(list: &str) -> Vec<String> {
    let mut all = Vec::new();
    for one in regex!(r"(?:[^,\[]|\[[^\]]*\])+").find_iter(list) {
        let Some((_, start, ranges, end)) =
            regex_captures!(r"^([^\[]*)\[([^\]]*)\](.*)$", one.as_str())
        else {
            all.push(one.as_str().to_owned());
            continue;
        };
        let ends = Some(hosts(end))
            .filter(|ends| !ends.is_empty())
            .unwrap_or(vec![String::new()]);
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let numbers = first
                .parse::<u64>()
                .into_iter()
                .zip(last.parse::<u64>())
                .flat_map(|(first, last)| first..=last);
            let width = first.len();
            let names = numbers.flat_map(|number| {
                ends.iter()
                    .map(move |end| format!("{start}{number:0width$}{end}"))
            });
            all.extend(names.take(MOST_NODES.saturating_sub(all.len())));
        }
    }
    all
}

/// Sites write `a100`, `nvidia_a100-sxm4-80gb`, `rtx2080ti`, or for a slice of one `a100_3g.20gb`.
fn product(name: &str) -> Option<Gpu> {
    let whole = regex!(r"(?i)[_-]?(mig[_-])?\dg\.\d+gb$")
        .replace(name, "")
        .replace(['_', '-'], " ");
    Gpu::recognised(&whole.to_uppercase())
}

/// Adds the GPUs of one line of `sinfo` or one record of `scontrol`. Gives the nodes whose GPUs it cannot tell.
fn add(nodes: &str, record: &str, found: &mut Found) -> Vec<String> {
    let resources = regex!(r"(?:^|[\s|,=])gpu(?::([^:\s,()]+))??:\d+(?:$|[\s|,(])");
    let kinds = Vec::from_iter(
        resources
            .captures_iter(&record.replace(',', ",,"))
            .map(|one| one.get(1).map(|kind| kind.as_str().to_owned())),
    );
    // A resource without a type is often described among the node's features.
    let words = record
        .split([' ', '\t', '\n', ',', '=', '|'])
        .filter(|word| *word != nodes && word.contains(char::is_alphabetic));
    let features = words.filter_map(|word| {
        product(
            word.trim_start_matches("gpu_")
                .trim_start_matches("GPU_SKU:"),
        )
    });
    let by_feature = || {
        features
            .clone()
            .next()
            .filter(|first| features.clone().all(|other| other.device == first.device))
    };
    let processor =
        regex_captures!(r"\bArch=(\w+)", record).map(|(_, name)| processor_name(name).to_owned());
    let mut untold = Vec::new();
    for kind in kinds {
        match kind.as_deref().and_then(product).or_else(by_feature) {
            Some(gpu) => found.gpus.push(Gpu {
                hosts: hosts(nodes),
                processor: processor.clone().or(gpu.processor.clone()),
                ..gpu
            }),
            None => untold = hosts(nodes),
        }
    }
    untold
}

pub(super) fn read(text: &str) -> Result<Found, FleetError> {
    let (mut found, mut untold) = (Found::default(), Vec::new());
    for record in text.split("NodeName=").skip(1) {
        let name = record.split_whitespace().next().unwrap_or_default();
        let fields = regex!(r"\b(Gres|Arch|AvailableFeatures|Features)=\S*").find_iter(record);
        untold.extend(add(
            name,
            &Vec::from_iter(fields.map(|field| field.as_str())).join(" "),
            &mut found,
        ));
    }
    let mut column = 0;
    for line in text
        .split(['\n', '\r'])
        .filter(|_| !text.contains("NodeName="))
    {
        let cells = match line.contains('|') {
            true => Vec::from_iter(line.split('|').map(str::trim)),
            false => Vec::from_iter(line.split_whitespace()),
        };
        match cells.iter().position(|cell| {
            ["NODELIST", "HOSTNAMES"].contains(&cell.trim_start_matches('\u{feff}'))
        }) {
            Some(position) => column = position,
            None => untold.extend(add(
                cells.get(column).unwrap_or(&""),
                &cells.join(" "),
                &mut found,
            )),
        }
    }
    if !untold.is_empty() {
        let fix = "Give their resource a type in gres.conf, or name the GPU with --gpu.";
        found.unidentified(&format!("is in {}", words::some_of(untold, 5)), fix);
    } else if found.gpus.is_empty() {
        return Err(FleetError::at(
            1,
            "this output of Slurm's shows no GPU. Save that of `scontrol show nodes`, or of `sinfo -N -o \"%N %G %f\"`",
        ));
    }
    found.gpus = Gpu::merge(found.gpus);
    Ok(found)
}
