//! Holds the shell interpreter against bash, on scripts that are put together at random.
//!
//! Each script shows values by passing them to `cmake`. Under bash that is a script which prints them.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt, process::Command};

use serde_json::Value;

use super::checkout::{Checkout, step};

const SCRIPTS: usize = 500;
const START: &str = r#"see() { cmake -B b "-DN=$#" "-DA=$1" "-DB=${2-}" "-DC=${3-}" "-DD=${4-}"; }
f() { local a=inner; b=$1; [ "$2" = x ] && return 1; see f "$a" "$@"; }
a=12.8; b='x y'; m=(p 'q r'); set -- one 'two three'"#;
const WORDS: &[&str] = &[
    "x",
    "''",
    "'x y'",
    "12.8",
    "8",
    "010",
    "$a",
    "\"$a\"",
    "$b",
    "\"$b\"",
    "pre$b\"$a\"",
    "\\$a",
    "$u",
    "\"$u\"",
    "${u:-d e}",
    "\"${a:-d}\"",
    "${u-d}",
    "${b:+\"$b\"}",
    "${u:+z}",
    "${u:=w}",
    "${a%.*}",
    "${a%%?}",
    "${a#*.}",
    "${b##* }",
    "${a/./-}",
    "\"${b// /;}\"",
    "${a:0:2}",
    "${a: -1}",
    "${#a}",
    "${b^^}",
    "${!a}",
    "\"${m[@]}\"",
    "${m[*]}",
    "\"${m[*]}\"",
    "${m[1]}",
    "${#m[@]}",
    "${!m[@]}",
    "\"$@\"",
    "$*",
    "$1",
    "$#",
    "\"${@:2}\"",
    "$(echo $b)",
    "\"$(echo \"$a\" | cut -d. -f1)\"",
    "`echo $a | tr -d .`",
    "$(echo \"$a\" | sed 's/\\./_/g')",
    "$(printf '%s-%s' x \"$a\")",
    "$(basename /p/$a)",
    "$(a=z; echo $a)",
    "$((1 + 2))",
    "{x,y}",
    "$(grep -c x /dev/null)",
];
/// `W` stands for a word.
const CONDITIONS: &[&str] = &[
    "true",
    "false",
    "[ \"$a\" = W ]",
    "[ -z \"$b\" ]",
    "[ -n \"$u\" ]",
    "test \"$a\" != x",
    "[[ $a == 12* ]]",
    "[[ $b == \"x*\" ]]",
    "[[ $a != W && -n $b ]]",
    "[[ -z $u || $a == x ]]",
    "[[ $a =~ ^1[0-9]\\. ]]",
    "[[ $# -gt 1 ]]",
    "[[ 010 -eq 8 ]]",
    "! [[ -v u ]]",
    "[[ $b == @(x|y) ]]",
    "[[ $a == [0-9]* ]]",
    "grep -q x /dev/null",
    "f W x",
];
/// `C` stands for a condition, and `S` for a statement.
const STATEMENTS: &[&str] = &[
    "a=W",
    "b=W",
    "u=W",
    "a+=W",
    "m=(W W)",
    "m+=(W)",
    "m[1]=W",
    "unset a",
    "export E=W",
    "export a",
    "shift",
    "set -- W W",
    "see W W",
    "see W",
    "E=W see W",
    "f W W",
    "eval 'a=W'",
    "declare b=W",
    "declare -u b=W",
    "a=W &\nwait",
    "read -r a <<< x",
];
const COMPOUNDS: &[&str] = &[
    "if C; then S; fi",
    "if C; then S; elif C; then S; else S; fi",
    "C && S",
    "C || S",
    "C && S || S",
    "( S )",
    "{ S; S; }",
    "echo | S",
    "for a in W W; do S; done",
    "for i in 1 2; do S; C && break; S; done",
    "for i in 1 2; do C || continue; S; done",
    "while [ $# -gt 0 ]; do b=$1; shift; done",
    "until [ $# -eq 0 ]; do S; set --; done",
    "while true; do S; C && break; break; done",
    "case W in 12.*|x) S;; '') S;; *) S;; esac",
    "g() { S; C && return; S; }; g W",
    "bash -c 'cmake -B b -DN=c \"-DA=$a\" \"-DB=$1\" -DC= -DD=' - W",
    "b=$(cat <<END\n$a \\$a\nEND\n)",
];

struct Scripts(u64);

impl Scripts {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        choices[(self.0 >> 33) as usize % choices.len()]
    }

    fn fill(&mut self, template: &str, depth: usize) -> String {
        let mut script = String::new();
        for piece in template.split_inclusive([' ', ';', '(', ')', '=']) {
            let (name, end) =
                piece.split_at(piece.trim_end_matches([' ', ';', '(', ')', '\'']).len());
            let (start, name) =
                name.split_at(name.len().min(1) * usize::from(name.starts_with('\'')));
            let inner = match name {
                "W" if end.contains('\'') => "$b".to_owned(),
                "W" => self.pick(WORDS).to_owned(),
                "C" => {
                    let condition = self.pick(CONDITIONS);
                    self.fill(condition, depth)
                }
                "S" => {
                    let is_compound = depth > 0 && self.pick(&["simple", "compound"]) == "compound";
                    let statement = self.pick(if is_compound { COMPOUNDS } else { STATEMENTS });
                    format!("{{ {}\n}}", self.fill(statement, depth.saturating_sub(1)))
                }
                _ => name.to_owned(),
            };
            script.extend([start, &inner, end]);
        }
        script
    }
}

/// What the stand-in for `cmake` would print of a build.
fn printed(build: &Value) -> String {
    let value = |name: &str| build["options"][name].as_str().unwrap_or("").to_owned();
    let options = ["N", "A", "B", "C", "D"].map(|name| format!("-D{name}={}|", value(name)));
    format!("-B|b|{}{}", options.concat(), value("$E"))
}

#[test]
fn what_is_said_to_be_known_is_what_bash_does() {
    let mut random = Scripts(20);
    let scripts: Vec<_> = (0..SCRIPTS)
        .map(|_| {
            format!(
                "{START}\n{}",
                random.fill("S; S; S; see \"$a\" \"$b\" W", 2)
            )
        })
        .collect();
    let jobs: Vec<_> = scripts
        .iter()
        .enumerate()
        .map(|(number, script)| (format!("j{number:04}"), step(script)))
        .collect();
    let checkout = Checkout::with_jobs(
        &jobs
            .iter()
            .map(|(id, steps)| (id.as_str(), steps.as_str()))
            .collect::<Vec<_>>(),
    );
    let tools = checkout
        .write(
            "tools/cmake",
            "#!/bin/sh\nprintf '%s|' \"$@\" >&3; printf '%s\\0' \"$E\" >&3",
        )
        .0
        .path()
        .join("tools");
    fs::set_permissions(tools.join("cmake"), fs::Permissions::from_mode(0o755)).unwrap();
    let (report, mut wholly_known) = (checkout.report(), 0);
    for (script, job) in scripts.iter().zip(report["jobs"].as_array().unwrap()) {
        let mut bash = Command::new("bash");
        bash.env_clear()
            .env("PATH", format!("{}:/usr/bin:/bin", tools.display()))
            .current_dir(&tools);
        let output = bash
            .args(["-c", &format!("exec 3>&1 >/dev/null\n{script}")])
            .output()
            .unwrap();
        // Where bash reports an error, the script is no model of a run in which nothing fails.
        if job["not_followed"] != serde_json::json!([]) || !output.stderr.is_empty() {
            continue;
        }
        let real: BTreeSet<_> = String::from_utf8(output.stdout)
            .unwrap()
            .split_terminator('\0')
            .map(str::to_owned)
            .collect();
        let builds = job["builds"].as_array().unwrap();
        let known = builds.iter().filter(|build| {
            build["is_conditional"] == false && !build["options"].to_string().contains('‹')
        });
        let known: Vec<_> = known.map(printed).collect();
        let is_whole = known.len() == builds.len();
        let known = BTreeSet::from_iter(known);
        assert!(
            if is_whole {
                known == real
            } else {
                known.is_subset(&real)
            },
            "{script}\nkernfit: {known:?}\nbash: {real:?}"
        );
        wholly_known += usize::from(is_whole);
    }
    assert!(
        wholly_known > 100,
        "only {wholly_known} scripts were followed whole"
    );
}
