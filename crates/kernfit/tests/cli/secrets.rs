//! Logins stay out of everything that is printed, and go only where they belong.

use crate::{
    making::{SAMPLE, Scratch, check, distribution},
    server::{Reply, Server},
    support::{command, kernfit, run},
};

#[test]
fn no_password_is_printed_wherever_its_address_is_given() {
    let (scratch, server) = (Scratch::new(), Server::start(|_| Reply::new(404, "")));
    for password in [
        "hush",
        "hush/hush",
        "hush#hush",
        "hush hush",
        "hush?hush",
        "hush@hush",
    ] {
        let address = format!(
            "http://me:{password}@{}/ops-1-py3-none-any.whl",
            server.host
        );
        let lock = format!(
            "lock-version = '1.0'\n[[packages]]\nname = 'ops'\nwheels = [{{ url = '{address}' }}]\n"
        );
        let files = [
            ("pylock.toml", lock),
            ("wheel.txt", address.clone()),
            ("index.txt", format!("-i {address}\n--unknown")),
        ];
        let files = files.map(|(name, text)| scratch.file(name, text));
        let mut commands = vec![
            "check ADDRESS --gpu T4".to_owned(),
            "check -r ADDRESS --gpu T4".to_owned(),
            "check ops==1 --index-url ADDRESS --gpu T4".to_owned(),
            "check --pasted ADDRESS".to_owned(),
            format!("check {SAMPLE} --gpus-from ADDRESS"),
            format!("check {SAMPLE} --gpu ADDRESS"),
            format!("check {SAMPLE} --gpu T4 --trace ADDRESS"),
            format!("check {SAMPLE} --config ADDRESS"),
            "check --format ADDRESS".to_owned(),
            "inspect ADDRESS --format json".to_owned(),
            "find ADDRESS --gpu T4".to_owned(),
            "support ADDRESS".to_owned(),
            format!("diff {SAMPLE} ADDRESS"),
            "slim ADDRESS --gpu T4 --dry-run".to_owned(),
            "time --log ADDRESS".to_owned(),
            "ci ADDRESS".to_owned(),
            "unused functions ADDRESS".to_owned(),
            "ADDRESS".to_owned(),
        ];
        commands
            .extend(files.map(|file| format!("check -r {file} --gpu T4 --python 3.12 --no-index")));
        for arguments in commands {
            let run = kernfit(
                arguments
                    .split(' ')
                    .map(|word| word.replace("ADDRESS", &address)),
            );
            let printed = run.stdout + &run.stderr;
            assert!(
                run.status == 2 && !printed.contains("hush"),
                "{arguments}, {password}: {printed}"
            );
        }
    }
}

#[test]
fn a_login_in_netrc_goes_only_to_its_own_port() {
    let scratch = Scratch::new();
    let [named, other] = [(); 2].map(|()| Server::start(|_| Reply::new(401, "")));
    let entries = format!(
        "machine 127.0.0.1 login me password any\nmachine {} login me password hush\n",
        named.host
    );
    let netrc = scratch.file("netrc", entries);
    let logins = [named, other].map(|server| {
        run(command()
            .env("NETRC", &netrc)
            .args(["inspect", &server.url("ops.whl")]));
        server
            .requests()
            .last()
            .unwrap()
            .header("authorization")
            .map(str::to_owned)
    });
    assert_eq!(logins, [Some("Basic bWU6aHVzaA==".to_owned()), None]);
}

#[test]
fn a_packages_name_never_becomes_an_option_of_a_printed_command() {
    let scratch = Scratch::new();
    let commands = ["ops", "--index-url=http:evil", "-e"].map(|name| {
        let mut files = distribution("ops", "1", "", &[("ops/lib.so", "@cuda/libconcat.so")]);
        let metadata = files
            .iter_mut()
            .find(|(path, _)| path.ends_with("METADATA"));
        metadata.unwrap().1 = format!("Name: {name}\nVersion: 1\n").into();
        let (status, report) = check(&scratch.folder("site-packages", &files), "--gpu T4");
        let printed = report["findings"].to_string();
        let is_an_argument = ["find", "install", "support"].map(|verb| {
            printed.contains(&format!("{verb} {name}"))
                || printed.contains(&format!("{verb} '{name}"))
        });
        (status, is_an_argument.contains(&true))
    });
    assert_eq!(commands, [(1, true), (1, false), (1, false)]);
}
