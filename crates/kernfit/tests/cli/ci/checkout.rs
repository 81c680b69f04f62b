//! A repository with workflows, made for one test.

use std::fs;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{self, Run};

pub const CPU: &str = ".github/workflows/cpu.yml";
pub const GPU: &str = ".github/workflows/gpu.yml";
pub const FILES: [&str; 4] = [CPU, GPU, "ci/build.sh", "tracer/CMakeLists.txt"];

pub struct Checkout(pub TempDir);

impl Checkout {
    pub fn example() -> Self {
        let checkout = Self(TempDir::new().unwrap());
        for file in FILES {
            checkout.write(
                file,
                fs::read(support::repository().join("examples/ci").join(file)).unwrap(),
            );
        }
        checkout
    }

    /// The example's sources, and one workflow with these jobs, each a list of steps after a checkout.
    pub fn with_jobs(jobs: &[(&str, &str)]) -> Self {
        let checkout = Self::example();
        let job = |(id, steps): &(&str, &str)| {
            let steps = steps.replace('\n', "\n    ");
            format!(
                "  {id}:\n    runs-on: ubuntu-24.04\n    steps:\n    - uses: actions/checkout@v4\n    {steps}\n"
            )
        };
        checkout.write(
            CPU,
            format!(
                "name: CPU\non: pull_request\njobs:\n{}",
                jobs.iter().map(job).collect::<String>()
            ),
        );
        fs::remove_file(checkout.0.path().join(GPU)).unwrap();
        checkout
    }

    pub fn write(&self, file: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.0.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    pub fn edit(&self, file: &str, old: &str, new: &str) -> &Self {
        let text = fs::read_to_string(self.0.path().join(file)).unwrap();
        assert!(text.contains(old), "{old}");
        self.write(file, text.replace(old, new))
    }

    pub fn run(&self, flags: &[&str]) -> Run {
        support::run(
            support::command()
                .current_dir(self.0.path())
                .arg("ci")
                .args(flags),
        )
    }

    pub fn report(&self) -> Value {
        self.run(&["--format=json"]).json()
    }

    pub fn relations(&self) -> Vec<String> {
        let report = self.report();
        let line = |pair: &Value| {
            ["job", "relation", "by_job"]
                .map(|key| pair[key].as_str().unwrap())
                .join(" ")
        };
        report["covered"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    }

    /// The relations that advise removing a job.
    pub fn claims(&self) -> Vec<String> {
        let mut relations = self.relations();
        relations.retain(|line| !line.contains(" overlap "));
        relations
    }
}

/// A step that runs `script`, which may have several lines.
pub fn step(script: &str) -> String {
    format!("- run: |\n    {}", script.replace('\n', "\n    "))
}
