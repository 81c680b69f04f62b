//! Images in a registry that asks for a token and redirects, as the OCI distribution specification has it.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::{
    making::{Scratch, gzip, members, sha256, tar},
    server::{Reply, Server},
    support::{Run, command, run},
};

/// The registry, the store of its blobs, and the digest of the layer for arm64.
fn start(tamper: bool) -> (Server, Server, String) {
    let mut blobs = HashMap::new();
    let mut add = |bytes: Vec<u8>| {
        let descriptor =
            json!({"digest": format!("sha256:{}", sha256(&bytes)), "size": bytes.len()});
        blobs.insert(descriptor["digest"].as_str().unwrap().to_owned(), bytes);
        descriptor
    };
    let images =
        [("amd64", "@cuda/libops.so"), ("arm64", "@cuda/zstd.o")].map(|(architecture, library)| {
            let platform = json!({"os": "linux", "architecture": architecture});
            let layer = add(gzip(&tar(&members(&[("opt/libops.so", library)]))));
            let manifest = json!({"config": add(platform.to_string().into()), "layers": [layer]});
            let mut descriptor = add(manifest.to_string().into());
            descriptor["platform"] = platform;
            (descriptor, layer["digest"].as_str().unwrap().to_owned())
        });
    let index: Value = images
        .iter()
        .map(|(descriptor, _)| descriptor.clone())
        .collect();
    blobs.insert(
        "1".to_owned(),
        json!({"manifests": index}).to_string().into(),
    );
    // The time in a gzip header, which only the digest covers.
    blobs.get_mut(&images[0].1).unwrap()[4] ^= u8::from(tamper);
    let manifests = blobs.clone();
    let store = Server::start(move |request| Reply::in_ranges(request, &blobs[&request.path[1..]]));
    let tokens = Server::start(|request| match request.header("authorization") {
        Some("Basic bWU6c2VjcmV0") if request.path.contains("scope=repository%3Aops%3Apull") => {
            Reply::new(200, r#"{"token": "granted"}"#)
        }
        _ => Reply::new(401, ""),
    });
    let (challenge, location) = (
        format!(r#"Bearer realm="{}",service="test""#, tokens.url("token")),
        store.url(""),
    );
    let registry = Server::start(
        move |request| match request.path.rsplit_once('/').unwrap() {
            _ if request.header("authorization") != Some("Bearer granted") => {
                Reply::new(401, "").with("WWW-Authenticate", &challenge)
            }
            ("/v2/ops/blobs", digest) => {
                Reply::new(307, "").with("Location", &format!("{location}{digest}"))
            }
            (_, version) => manifests.get(version).map_or(Reply::new(404, ""), |json| {
                let digest = format!("sha256:{}", sha256(json));
                Reply::new(200, &**json).with("Docker-Content-Digest", &digest)
            }),
        },
    );
    (registry, store, images[1].1.clone())
}

fn check(registry: &Server, login: &str, arguments: &str) -> Run {
    let scratch = Scratch::new();
    scratch.file(
        "config.json",
        json!({"auths": {&registry.host: {"auth": login}}}).to_string(),
    );
    let arguments = format!("check docker://{}/{arguments} --gpu H100", registry.host);
    run(command()
        .env("DOCKER_CONFIG", scratch.path(""))
        .args(arguments.split(' ')))
}

#[test]
fn only_the_chosen_platform_is_fetched_and_the_token_stays_with_the_registry() {
    let (registry, store, arm64_layer) = start(false);
    assert_eq!(check(&registry, "bWU6c2VjcmV0", "ops:1").status, 0);
    assert!(
        store
            .requests()
            .iter()
            .all(|request| !request.path.contains(&arm64_layer))
    );
    assert_eq!(
        check(&registry, "bWU6c2VjcmV0", "ops:1 --platform linux/arm64/v8").status,
        1
    );
    assert!(
        store
            .requests()
            .iter()
            .all(|request| request.header("authorization").is_none())
    );
}

#[test]
fn a_wrong_login_tag_or_digest_is_refused() {
    let (registry, ..) = start(true);
    for (login, image, cause) in [
        ("bWU6d3Jvbmc=", "ops:1", "login"),
        ("bWU6c2VjcmV0", "ops:2", "such"),
        ("bWU6c2VjcmV0", "ops:1", "SHA-256"),
    ] {
        let run = check(&registry, login, image);
        assert!(
            run.status == 2 && run.stdout.contains(cause) && !run.stdout.contains(login),
            "{}",
            run.stdout
        );
    }
}

#[test]
fn podmans_login_is_used_and_a_known_image_costs_no_pull() {
    let (scratch, (registry, ..)) = (Scratch::new(), start(false));
    let logins = json!({"auths": {&registry.host: {"auth": "bWU6c2VjcmV0"}}});
    scratch.file("run/containers/auth.json", logins.to_string());
    let pulls_so_far = || {
        let mut command = command();
        command.env("XDG_RUNTIME_DIR", scratch.path("run"));
        command.envs([
            ("HOME", scratch.path("")),
            ("KERNFIT_CACHE_DIR", scratch.path("cache")),
        ]);
        let image = format!("docker://{}/ops:1", registry.host);
        assert_eq!(
            run(command.args(["check", &image, "--gpu", "H100"])).status,
            0
        );
        let requests = registry.requests().into_iter();
        let granted =
            requests.filter(|request| request.header("authorization") == Some("Bearer granted"));
        granted
            .filter(|request| request.method == "GET" && request.path.contains("/manifests/"))
            .count()
    };
    assert_eq!(pulls_so_far(), pulls_so_far());
}
