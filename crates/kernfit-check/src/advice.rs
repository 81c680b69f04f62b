//! Which fix each cause gets: its own actions, or those that move packages to other releases.

use kernfit_judge::{Action, Answer, Cause, Graph, Problem};
use kernfit_report::Severity;
use kernfit_target::{Gpu, Vendor};

use crate::command_line::Installer;

/// The other releases that mend some errors together.
pub struct Remedy {
    /// `None` where the actions only look for releases, and each finding's own advice stays.
    pub advice: Option<String>,
    /// What to do, in order.
    pub actions: Vec<Action>,
}

/// Finds the remedy for some errors on the GPUs of one vendor.
pub type Search<'a> = &'a (dyn Fn(&Graph, &[Gpu], &[&Cause<'_>]) -> Option<Remedy> + Sync);

/// Where the fixes of a report come from, and whom they are spelt for.
#[derive(Default)]
pub struct Advisor<'a> {
    /// The program that the commands are for.
    pub installer: Installer,
    /// Without it, no other releases are proposed.
    pub search: Option<Search<'a>>,
}

/// The fixes for one stack.
#[derive(Default)]
pub(crate) struct Advice {
    installer: Installer,
    /// No one set of packages serves the GPUs of two vendors.
    /// Each comes with its command.
    remedies: Vec<(Vendor, Remedy, String)>,
}

fn is_for_other_releases(cause: &Cause<'_>, answer: &Answer<'_>) -> bool {
    let root = cause.follows.map(|root| &answer.causes[root].problem);
    let is_about_packages = cause.misfit().is_some()
        || matches!(
            cause.problem,
            Problem::Overwritten { .. } | Problem::LoadFailed(_)
        );
    cause.severity == Severity::Error
        && is_about_packages
        && !matches!(
            root,
            Some(Problem::ImageRequirement { .. } | Problem::WrongHost { .. })
        )
}

impl Advice {
    /// `answers` are those for `gpus`, in their order.
    pub fn new(advisor: &Advisor<'_>, gpus: &[Gpu], answers: &[(&Graph, Answer<'_>)]) -> Self {
        let remedy = |vendor: Vendor| {
            let theirs = gpus
                .iter()
                .zip(answers)
                .filter(|(gpu, _)| gpu.vendor() == vendor);
            let mut errors = Vec::new();
            for (_, (_, answer)) in theirs.clone() {
                errors.extend(
                    answer
                        .causes
                        .iter()
                        .filter(|cause| is_for_other_releases(cause, answer)),
                );
            }
            let (_, (graph, _)) = theirs.clone().next().filter(|_| !errors.is_empty())?;
            let gpus = Vec::from_iter(theirs.map(|(gpu, _)| gpu.clone()));
            let remedy = advisor.search?(graph, &gpus, &errors)?;
            let command = advisor.installer.command(&remedy.actions)?;
            Some((vendor, remedy, command))
        };
        Self {
            installer: advisor.installer.clone(),
            remedies: Vendor::ALL.into_iter().filter_map(remedy).collect(),
        }
    }

    /// The command that mends `cause`, with the remedy that it is from, if it is not the cause's own.
    pub fn on(
        &self,
        cause: &Cause<'_>,
        answer: &Answer<'_>,
        graph: &Graph,
        gpu: &Gpu,
    ) -> Option<(String, Option<&Remedy>)> {
        let mut remedies = self
            .remedies
            .iter()
            .filter(|(vendor, ..)| *vendor == gpu.vendor());
        let remedy = remedies
            .next()
            .filter(|_| is_for_other_releases(cause, answer));
        // One that moves no release and searches for none does what the cause's own advice says.
        let is_news = |remedy: &&Remedy| {
            remedy.advice.is_some()
                || matches!(remedy.actions[..], [Action::Search(..) | Action::Mend(_)])
        };
        let of_remedy =
            remedy.map(|(_, remedy, command)| (command.clone(), Some(remedy).filter(is_news)));
        of_remedy.or_else(|| Some((self.installer.command(&cause.actions(answer, graph))?, None)))
    }
}
