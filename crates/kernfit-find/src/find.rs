//! From a question to its report: the configured index first, and then the vendors' own.

use kernfit_catalogue::{self as catalogue, Reader, declared};
use kernfit_check::CheckReport;
use kernfit_judge::Action;
use kernfit_model::{Requirement, Stack, canonical};
use kernfit_packaging::{Locked, Resolver};
use kernfit_report::{Finding, Severity, rules, secrets::without_secrets};
use kernfit_target::{Verdict, statements};
use pep440_rs::Version;

use crate::{
    Error, Question, hints, installer_with,
    mending::{Case, Change, mend},
    report::{Alternative, Basis, FindReport, PassedOver, Pin},
    search::{Found, Search, exclusions::version_of, is_pinned, obstacle, source::Source},
    unbuilt,
    vendor::{self, VendorAnswer},
};

/// The newest set of the question's packages that passes `check` on all its GPUs.
pub fn find(question: &Question, reader: &Reader) -> Result<FindReport, Error> {
    let is_covered =
        |wanted: &Requirement| catalogue::covers(&wanted.name) && wanted.extras.is_empty();
    let is_catalogued = reader.uses_catalogue() && question.wanted.iter().all(is_covered);
    let source = match reader.options().offline && is_catalogued {
        true => Source::Catalogue(question.python.clone()),
        false => Source::Uv(Resolver::new(reader.options())?),
    };
    let mut question = question.clone();
    let installing = source.installing().map_or_else(
        || Resolver::new(reader.options()).map(|one| one.installing()),
        Ok,
    )?;
    question.installer = installer_with(question.installer, &installing);
    answer(&question, &source, reader)
}

fn answer(question: &Question, source: &Source, reader: &Reader) -> Result<FindReport, Error> {
    let mut search = Search::new(question, source.clone(), reader);
    let can_search = question.system == Some("linux") || matches!(source, Source::Uv(_));
    let mut configured = if can_search { search.run(&[])? } else { None };
    if configured.is_none() && !search.mismatches.is_empty() {
        configured = mended(question, source, reader)?;
    }
    let is_newer = |index: &declared::VendorIndex, release: &Version| {
        configured
            .as_ref()
            .filter(|_| !question.prefers_vendor_index)
            .is_none_or(|found| {
                let lead = found
                    .set
                    .iter()
                    .find(|package| package.name == index.lead());
                lead.and_then(version_of)
                    .is_some_and(|own| !own.is_local() && own < *release)
            })
    };
    let mut from_vendor = vendor::declared_answer(question, &search.newest, source, is_newer)?;
    let mut report = FindReport::empty(question);
    if configured.is_some() && !question.prefers_vendor_index {
        let alternative = |answer: VendorAnswer| {
            let pins = pins(&answer.found, None, Some(&answer), question, reader);
            Alternative {
                install: question
                    .installer
                    .command(&[installing(&pins, Some(&answer))])
                    .unwrap_or_default(),
                pins,
                vendor: answer.build.index.vendor.to_owned(),
            }
        };
        report
            .alternatives
            .extend(from_vendor.take().map(alternative));
    }
    let from_vendor = from_vendor
        .map(|declared| vendor::confirmed(declared, question, source, reader))
        .transpose()?
        .flatten();
    let found = from_vendor
        .as_ref()
        .map(|answer| &answer.found)
        .or(configured.as_ref());
    report.passed_over = passed_over(question, &search, found, from_vendor.as_ref());
    if let Source::Uv(resolver) = source {
        let set = found.map_or(&[][..], |found| &found.set);
        report.findings.extend(resolver.note(set));
    }
    let (prebuilt, to_build) = from_source(&search, found, question, source, reader)?;
    report.findings.extend(to_build);
    let Some(found) = found else {
        if search.without_wheel().count() < question.wanted.len() {
            report
                .findings
                .push(hints::no_working_set(question, &search));
            report.verdict = Verdict::Fails;
        }
        return Ok(report);
    };
    let checked = check(found, question);
    report.pins = pins(
        found,
        Some((&search, &checked)),
        from_vendor.as_ref(),
        question,
        reader,
    );
    report.actions = vec![installing(&report.pins, from_vendor.as_ref())];
    report.actions.extend(
        prebuilt
            .iter()
            .filter_map(Change::requirement)
            .map(|wheel| Action::install(vec![wheel])),
    );
    report
        .pins
        .extend(prebuilt.into_iter().map(|Change { name, to, .. }| Pin {
            name,
            version: to.unwrap_or_default(),
            extras: String::new(),
            verdict: checked.verdict.unwrap_or(Verdict::Unknown),
            basis: Basis::Read,
            stand_in: None,
        }));
    report.install = question.installer.command(&report.actions);
    report.index = from_vendor.as_ref().map(|answer| answer.build.address());
    let is_further = |package: &&Locked| {
        report.pins.iter().all(|pin| pin.name != package.name)
            && found
                .inventory
                .all_packages()
                .any(|judged| canonical(&judged.name) == package.name)
    };
    let dependencies = found
        .set
        .iter()
        .filter(is_further)
        .map(|package| pin(package, Some(&checked), false, question, reader));
    report.dependencies = dependencies.collect();
    report.findings.extend(
        checked
            .findings
            .into_iter()
            .filter(|finding| finding.severity != Severity::Note),
    );
    report
        .findings
        .extend(from_vendor.as_ref().and_then(declared_note));
    report.findings.extend(machine_code_note(&search));
    report
        .findings
        .extend(reader.stand_in_notes([&found.inventory]));
    report.verdict = checked.verdict.unwrap_or(Verdict::Unknown);
    report.results = checked.results;
    Ok(report)
}

/// Where packages do not fit together, the rounds part them one release at a time, and may give up. The
/// search of `fix` then begins at the newest set.
fn mended(question: &Question, source: &Source, reader: &Reader) -> Result<Option<Found>, Error> {
    let Ok(newest) = source.resolve(&question.wanted, &[], false)? else {
        return Ok(None);
    };
    let stack = Stack::of(vec![reader.environment(&newest, &question.names())?]);
    let mending = mend(&Case {
        stack: &stack,
        question,
        reader,
        additions: &[],
        preloads: &[],
        folder: None,
        is_hurried: true,
        host: &|_| None,
    })?;
    let main = mending.changes.iter().filter(|change| change.is_main);
    let constraints: Vec<_> = main
        .filter_map(|change| Some(format!("{}=={}", change.name, change.to.as_ref()?)))
        .collect();
    let Some(set) = (!constraints.is_empty())
        .then(|| source.resolve(&question.wanted, &constraints, false))
        .transpose()?
        .and_then(Result::ok)
    else {
        return Ok(None);
    };
    let inventory = reader.environment(&set, &question.names())?;
    Ok(obstacle::of_set(&inventory, &question.gpus)
        .is_empty()
        .then_some(Found {
            set,
            inventory,
            constraints,
        }))
}

fn check(found: &Found, question: &Question) -> CheckReport {
    let question = kernfit_check::Question {
        gpus: question.gpus.clone(),
        ..Default::default()
    };
    kernfit_check::check(&found.inventory, None, &question, &Default::default())
}

/// The named packages, the frameworks, and those that an installer would otherwise take too new.
fn pins(
    found: &Found,
    judged: Option<(&Search<'_>, &CheckReport)>,
    vendor: Option<&VendorAnswer>,
    question: &Question,
    reader: &Reader,
) -> Vec<Pin> {
    let exclusions = judged
        .into_iter()
        .flat_map(|(search, _)| &search.exclusions.constraints);
    let constrained: Vec<_> = exclusions
        .chain(&found.constraints)
        .map(|line| canonical(line))
        .collect();
    let needs_a_pin = |package: &&Locked| {
        let is_framework = statements::framework_named(&package.name).is_some();
        let is_of_the_vendor =
            vendor.is_some_and(|answer| answer.build.index.packages.contains(&&*package.name));
        let was_held_back =
            constrained.contains(&package.name) && !is_pinned(&found.inventory, &package.name);
        package.wheel.is_some()
            && (question.wanted(&package.name).is_some()
                || is_framework
                || is_of_the_vendor
                || was_held_back)
    };
    let mut packages: Vec<_> = found.set.iter().filter(needs_a_pin).collect();
    packages.sort_by_key(|package| {
        question
            .names()
            .iter()
            .position(|name| *name == package.name)
            .unwrap_or(usize::MAX)
    });
    let is_declared = vendor.is_some_and(|answer| answer.is_declared);
    let own_check = judged.is_none().then(|| check(found, question));
    let checked = judged.map(|(_, checked)| checked).or(own_check.as_ref());
    packages
        .into_iter()
        .map(|package| pin(package, checked, is_declared, question, reader))
        .collect()
}

fn pin(
    package: &Locked,
    checked: Option<&CheckReport>,
    is_declared: bool,
    question: &Question,
    reader: &Reader,
) -> Pin {
    let results = checked.into_iter().flat_map(|report| &report.results);
    let judged = results
        .flat_map(|result| &result.packages)
        .filter(|judged| canonical(&judged.name) == package.name);
    let entry = package
        .wheel
        .as_ref()
        .and_then(|wheel| Some((wheel, reader.entry_for(wheel)?)));
    Pin {
        name: package.name.clone(),
        version: package.version.clone().unwrap_or_default(),
        extras: question
            .wanted(&package.name)
            .map(Requirement::bracketed_extras)
            .unwrap_or_default(),
        verdict: judged
            .map(|judged| judged.verdict)
            .max()
            .unwrap_or(Verdict::NotJudged),
        basis: match entry {
            _ if is_declared && declared::index_of(&package.name).is_some() => Basis::Declared,
            Some(_) => Basis::Catalogue,
            None => Basis::Read,
        },
        stand_in: entry
            .filter(|(wheel, entry)| !is_declared && !entry.is(wheel))
            .map(|(_, entry)| entry.file.to_owned()),
    }
}

fn installing(pins: &[Pin], vendor: Option<&VendorAnswer>) -> Action {
    let index = |VendorAnswer { build, .. }: &VendorAnswer| {
        let has_them_all = pins
            .iter()
            .all(|pin| build.index.packages.contains(&&*pin.name));
        (without_secrets(&build.address()), has_them_all)
    };
    Action::Install {
        requirements: pins.iter().map(Pin::requirement).collect(),
        index: vendor.map(index),
        replaces_a_build: false,
        is_exact: false,
    }
}

/// Why each release that is newer than the chosen one was not taken, the newest first.
fn passed_over(
    question: &Question,
    search: &Search<'_>,
    found: Option<&Found>,
    vendor: Option<&VendorAnswer>,
) -> Vec<PassedOver> {
    let chosen = |name: &str| {
        version_of(found?.set.iter().find(|package| package.name == name)?)
            .map(Version::without_local)
    };
    let row = |name: &str, version: &str, reason: &str, was_judged| PassedOver {
        name: name.to_owned(),
        version: version.to_owned(),
        reason: reason.to_owned(),
        was_judged,
    };
    let excluded = search
        .exclusions
        .releases
        .iter()
        .map(|excluded| (&excluded.obstacle, excluded.was_judged));
    let obstacles = excluded.chain(search.mismatches.iter().map(|obstacle| (obstacle, true)));
    let mut rows: Vec<_> = obstacles
        .map(|(obstacle, was_judged)| {
            row(
                &obstacle.package,
                &obstacle.version,
                &obstacle.reason,
                was_judged,
            )
        })
        .collect();
    rows.extend(search.compiled_first.iter().map(|package| {
        row(
            &package.name,
            package.version.as_deref().unwrap_or_default(),
            "works, but only by compiling its kernels at first use",
            true,
        )
    }));
    for wanted in question.wanted.iter().filter(|_| found.is_some()) {
        let is_tied_elsewhere = |release: &catalogue::Release| {
            let mut set = found.iter().flat_map(|found| &found.set);
            set.find(|other| {
                catalogue::covers(&other.name)
                    && version_of(other)
                        .is_some_and(|version| !release.admits(&other.name, &version))
            })
        };
        let known = catalogue::releases(&wanted.name).iter().map(|release| {
            let reason = match (
                release.is_for_python(question.python.as_deref()),
                is_tied_elsewhere(release),
            ) {
                (false, _) => format!(
                    "has no wheel for Python {}",
                    question.python.as_deref().unwrap_or_default()
                ),
                (_, Some(other)) => format!("is made for another release of {}", other.name),
                _ => "does not fit the other packages".to_owned(),
            };
            row(release.name, &release.version.to_string(), &reason, true)
        });
        let newest = search
            .newest
            .iter()
            .filter(|package| package.name == wanted.name);
        let newest = newest.map(|package| {
            row(
                &package.name,
                package.version.as_deref().unwrap_or_default(),
                "requires packages that do not fit or do not pass",
                true,
            )
        });
        rows.extend(known.chain(newest));
    }
    let is_excluded = |row: &PassedOver| {
        let mut excluded = search
            .exclusions
            .releases
            .iter()
            .map(|excluded| &excluded.obstacle);
        excluded.any(|obstacle| (&obstacle.package, &obstacle.version) == (&row.name, &row.version))
    };
    let is_rebuilt = |name: &str| {
        let mut set = found.iter().flat_map(|found| &found.set);
        set.any(|package| {
            package.name == name && version_of(package).is_some_and(|version| version.is_local())
        })
    };
    let is_news = |row: &PassedOver| {
        let (wanted, chosen) = (question.wanted(&row.name), chosen(&row.name));
        row.version.parse::<Version>().is_ok_and(|version| {
            let is_newer = match &chosen {
                // The configured index's build of the very release that the vendor has was passed over too.
                Some(chosen) if vendor.is_some() => {
                    version > *chosen
                        || (version == *chosen && is_excluded(row) && is_rebuilt(&row.name))
                }
                Some(chosen) => version > *chosen,
                None => found.is_none(),
            };
            is_newer && wanted.is_none_or(|wanted| wanted.versions.contains(&version))
        })
    };
    rows.retain(is_news);
    for row in rows
        .iter_mut()
        .filter(|row| vendor.is_some() && is_excluded(row))
    {
        row.reason += " in the configured index";
        if row.version.parse().ok() != chosen(&row.name) {
            row.reason += ", and kernfit knows of no other build that would do";
        }
    }
    let place = |row: &PassedOver| {
        question
            .names()
            .iter()
            .position(|name| *name == row.name)
            .unwrap_or(usize::MAX)
    };
    rows.sort_by_cached_key(|row| {
        (
            place(row),
            row.name.clone(),
            std::cmp::Reverse(row.version.parse::<Version>().ok()),
        )
    });
    rows.dedup_by(|later, first| (&later.name, &later.version) == (&first.name, &first.version));
    rows
}

/// The wheel of `release` that its publisher or a configured index has built for `found`, if one passes beside that.
fn prebuilt(
    release: &Locked,
    found: &Found,
    question: &Question,
    reader: &Reader,
) -> Result<Option<Change>, Error> {
    let Ok(wanted) = format!(
        "{}=={}",
        release.name,
        release.version.as_deref().unwrap_or_default()
    )
    .parse() else {
        return Ok(None);
    };
    let mending = mend(&Case {
        stack: &Stack::of(vec![found.inventory.clone()]),
        question,
        reader,
        additions: &[wanted],
        preloads: &[],
        folder: None,
        is_hurried: true,
        host: &|_| None,
    })?;
    let only_adds =
        mending.standing.is_none() && mending.changes.iter().all(|change| change.from.is_none());
    Ok(mending
        .changes
        .into_iter()
        .find(|change| only_adds && change.name == release.name))
}

/// For the packages that an installer would build: the wheels that spare that, and for each other one the line that builds it.
fn from_source(
    search: &Search<'_>,
    found: Option<&Found>,
    question: &Question,
    source: &Source,
    reader: &Reader,
) -> Result<(Vec<Change>, Vec<Finding>), Error> {
    let of_others = found.iter().flat_map(|found| &found.set).filter(|package| {
        package.wheel.is_none()
            && package.source != kernfit_packaging::Source::Plain
            && package.source != kernfit_packaging::Source::TheProject
    });
    let (mut wheels, mut findings) = (Vec::new(), Vec::new());
    for package in search.without_wheel().chain(of_others) {
        if let Some(wheel) = found
            .map(|found| prebuilt(package, found, question, reader))
            .transpose()?
            .flatten()
        {
            wheels.push(wheel);
            continue;
        }
        let name = &package.name;
        let message = format!(
            "{name} has no wheel that is known to fit, so it has to be built from source, and kernfit cannot tell yet whether it will run."
        );
        let advice = "Install the other packages first. Then build it with `kernfit build`, which checks the result.";
        let mut finding = Finding::new(rules::PACKAGE_NOT_READ, message, advice).in_package(name);
        let action = unbuilt::building(
            source,
            (name, package.version.as_deref().unwrap_or_default()),
            None,
            question,
        );
        if let Some(command) = action.and_then(|action| question.installer.command(&[action])) {
            finding.set_fix(advice.to_owned(), &command);
        }
        findings.push(finding);
    }
    Ok((wheels, findings))
}

fn declared_note(answer: &VendorAnswer) -> Option<Finding> {
    let vendor = answer.build.index.vendor;
    let message = format!(
        "These wheels were not read, since {vendor}'s index was not reached. The answer rests on the GPUs that {vendor} declares for its {} build.",
        answer.build.label
    );
    let note = Finding::new(
        rules::DECLARED_BUILD,
        message,
        "Run `kernfit check` after you have installed them.",
    );
    answer
        .is_declared
        .then(|| note.with_details(vec![format!("source: {}", answer.build.source)]))
}

fn machine_code_note(search: &Search<'_>) -> Option<Finding> {
    let newest = search.compiled_first.first()?;
    let (name, version) = (&newest.name, newest.version.as_deref()?);
    let message = format!(
        "{name} {version} works too, but only by compiling its kernels at first use, which is slow. So a recent release with machine code for this hardware was chosen."
    );
    Some(
        Finding::new(
            rules::MACHINE_CODE_PREFERRED,
            message,
            format!("If you need the newest, ask for {name}=={version}."),
        )
        .in_package(name),
    )
}
