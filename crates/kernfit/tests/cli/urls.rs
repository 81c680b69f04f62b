//! Files on servers that behave, and on servers that do not.

use std::{fs, process::Stdio};

use crate::{
    making::{Scratch, distribution, noise, packages, sha256, zip},
    server::{Fault, Reply, Request, Server},
    support::{Run, command, run},
};

const WHEEL: &str = "ops-1-py3-none-linux_x86_64.whl";

/// Its library, which has no code for an MI300X, lies between sources that do not shrink.
fn wheel() -> Vec<u8> {
    let source = |name: &str| vec![(format!("ops/part/{name}.py"), noise(name, 1_000_000))];
    let library = distribution("ops", "1", "", &[("ops/libops.so", "@cuda/libops.so")]);
    zip(&[source("first"), library, source("last")].concat())
}

fn check(input: &str) -> Run {
    let mut command = command();
    command.env("KERNFIT_HTTP_TIMEOUT", "2");
    run(command.args(["check", input, "--gpu", "H100", "--format", "json"]))
}

fn check_served(
    answer: impl Fn(&Request, &[u8]) -> Reply + Send + Sync + 'static,
) -> (Run, Server) {
    let wheel = wheel();
    let server = Server::start(move |request| answer(request, &wheel));
    (check(&server.url(WHEEL)), server)
}

fn assert_read(run: &Run) {
    assert_eq!(
        (run.status, packages(&run.json())),
        (0, vec!["ops native".to_owned()]),
        "{}",
        run.stdout
    );
}

fn assert_refused(run: &Run, cause: &str) {
    let message = run.json()["findings"][0]["message"].to_string();
    assert!(
        run.status == 2 && message.contains(WHEEL) && message.contains(cause),
        "{message}"
    );
}

#[test]
fn only_the_members_that_matter_are_fetched() {
    let (run, server) = check_served(Reply::in_ranges);
    assert_read(&run);
    assert!(server.bytes() < wheel().len() / 4, "{}", server.bytes());
}

#[test]
fn a_server_without_ranges_is_asked_once() {
    let (run, server) = check_served(|_, wheel| Reply::new(200, wheel));
    assert_read(&run);
    assert_eq!(server.requests().len(), 1);
    assert_refused(
        &check(&format!("{}#sha256={}", server.url(WHEEL), "0".repeat(64))),
        "SHA-256",
    );
    assert_refused(
        &check_served(|_, wheel| Reply::new(200, &wheel[..1_500_000])).0,
        "truncated",
    );
}

#[test]
fn a_download_goes_on_after_a_break_or_a_stall() {
    for fault in [Fault::BreaksOff(100), Fault::Stalls(100)] {
        let once = move |request: &Request| (request.number == 0).then_some(fault);
        assert_read(
            &check_served(move |request, wheel| {
                Reply::in_ranges(request, wheel).that(once(request))
            })
            .0,
        );
        assert_read(
            &check_served(move |request, wheel| Reply::new(200, wheel).that(once(request))).0,
        );
    }
}

#[test]
fn a_download_that_never_ends_is_given_up() {
    let breaks = Some(Fault::BreaksOff(100));
    assert_refused(
        &check_served(move |_, wheel| Reply::new(200, wheel).that(breaks)).0,
        "broke off",
    );
    let stalls_at_the_library = |request: &Request, wheel: &[u8]| {
        let is_there = request.header("range").unwrap().starts_with("bytes=1000");
        Reply::in_ranges(request, wheel).that(is_there.then_some(Fault::Stalls(0)))
    };
    assert_refused(&check_served(stalls_at_the_library).0, "broke off");
}

#[test]
fn a_busy_server_is_asked_again_but_not_for_ever() {
    let (run, _) = check_served(|request, wheel| match request.number {
        0 => Reply::new(429, "").with("Retry-After", "1"),
        2 => Reply::new(500, ""),
        _ => Reply::in_ranges(request, wheel),
    });
    assert_read(&run);
    assert_refused(&check_served(|_, _| Reply::new(500, "")).0, "answered 500");
    assert_refused(&check_served(|_, _| Reply::new(404, "")).0, "answered 404");
    assert_refused(
        &check_served(|_, _| Reply::new(200, "<html>Sign in</html>")).0,
        "it is not a library",
    );
    let (run, server) = check_served(|_, _| Reply::new(429, "").with("Retry-After", "3600"));
    assert_refused(&run, "3600 seconds");
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn a_file_that_changes_midway_is_refused() {
    let tagged = |request: &Request, wheel: &[u8]| {
        Reply::in_ranges(request, wheel)
            .with("ETag", if request.number < 2 { "\"a\"" } else { "\"b\"" })
    };
    assert_refused(&check_served(tagged).0, "changed on the server");
    let untagged = |request: &Request, wheel: &[u8]| {
        let mut wheel = wheel.to_vec();
        wheel[5000] ^= request.number as u8;
        Reply::new(200, wheel).that((request.number == 0).then_some(Fault::BreaksOff(9000)))
    };
    assert_refused(&check_served(untagged).0, "changed on the server");
}

#[test]
fn a_login_stays_with_its_server_and_out_of_reports_and_the_cache() {
    let (scratch, wheel) = (Scratch::new(), wheel());
    let store =
        Server::start(move |request| Reply::in_ranges(request, &wheel).with("ETag", "\"a\""));
    let location = store.url("blob?signature=hush");
    // The example of RFC 7617.
    let front = Server::start(move |request| match request.header("authorization") {
        Some("Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==") => {
            Reply::new(302, "").with("Location", &location)
        }
        _ => Reply::new(401, ""),
    });
    let url = format!(
        "http://Aladdin:open%20sesame@{}/{WHEEL}?token=hush",
        front.host
    );
    let mut cached = command();
    cached.env("KERNFIT_CACHE_DIR", scratch.path("cache"));
    let read = run(cached.args(["check", &url, "--gpu", "H100", "--format", "json"]));
    assert_read(&read);
    assert!(
        store
            .requests()
            .iter()
            .all(|request| request.header("authorization").is_none())
    );
    let refused = check(&url.replace("Aladdin", "Ali"));
    assert_refused(&refused, "answered 401");
    let entry = fs::read_dir(scratch.path("cache/inventories"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    let entry = zstd::decode_all(fs::File::open(entry.path()).unwrap()).unwrap();
    for text in [
        read.stdout,
        refused.stdout,
        refused.stderr,
        String::from_utf8_lossy(&entry).into_owned(),
    ] {
        assert!(!text.contains("sesame") && !text.contains("hush"), "{text}");
    }
}

#[test]
fn a_server_that_drips_is_given_up() {
    let (run, _) = check_served(|_, wheel| Reply::new(200, wheel).that(Some(Fault::Drips(100))));
    assert_refused(&run, "slow");
}

#[test]
fn the_cache_never_answers_for_a_file_that_the_server_does_not_have() {
    let scratch = Scratch::new();
    // Both have one size, which with their time is all that nginx makes a tag of.
    let [good, bad] = ["@cuda/libptx.so", "@cuda/libconcat.so"].map(|library| {
        let files = distribution("ops", "1", "", &[("ops/libops.so", library)]);
        let padded =
            |length| zip(&[files.clone(), vec![("p".repeat(length), Vec::new())]].concat());
        let lacking = 60_000 - padded(1).len();
        let mut bytes = padded(1 + lacking / 2);
        bytes.resize(60_000, 0);
        bytes
    });
    let file = scratch.file(WHEEL, &good);
    let server = Server::start(move |request| {
        Reply::in_ranges(request, &fs::read(&file).unwrap()).with("ETag", "\"5f3a-ea60\"")
    });
    let status = |digest_of: Option<&[u8]>| {
        let fragment = digest_of.map(|bytes| format!("#sha256={}", sha256(bytes)));
        let url = server.url(WHEEL) + &fragment.unwrap_or_default();
        let mut cached = command();
        cached.env("KERNFIT_CACHE_DIR", scratch.path("cache"));
        run(cached.args(["check", &url, "--gpu", "T4"])).status
    };
    assert_eq!([status(None), status(Some(&bad))], [0, 2]);
    scratch.file(WHEEL, &bad);
    assert_eq!([status(None), status(Some(&bad))], [1, 1]);
}

#[test]
fn offline_sends_no_request() {
    let server = Server::start(|_| Reply::new(404, ""));
    for input in [server.url(WHEEL), format!("docker://{}/ops", server.host)] {
        let run = run(command().args(["inspect", &input, "--offline"]));
        assert!(
            run.status == 2 && run.stdout.contains("--offline"),
            "{}",
            run.stdout
        );
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_wheel_is_read_from_standard_input() {
    let scratch = Scratch::new();
    let files = distribution("ops", "1", "", &[("ops/libops.so", "@cuda/libops.so")]);
    // A writer that cannot seek puts each member's size after its bytes.
    for method in [
        zip::CompressionMethod::Deflated,
        zip::CompressionMethod::Stored,
    ] {
        let mut archive = zip::ZipWriter::new_stream(Vec::new());
        for (path, bytes) in &files {
            let options = zip::write::SimpleFileOptions::default().compression_method(method);
            archive.start_file(path, options).unwrap();
            std::io::Write::write_all(&mut archive, bytes).unwrap();
        }
        let file =
            fs::File::open(scratch.file(WHEEL, archive.finish().unwrap().into_inner())).unwrap();
        assert_read(&run(command()
            .args(["check", "-", "--gpu", "H100", "--format", "json"])
            .stdin(Stdio::from(file))));
    }
}
