//! Keeping the logins and signatures of addresses out of what is shown.

/// What stands behind `://`, up to the path.
fn authority(rest: &str) -> &str {
    rest.split(['/', '?', '#']).next().unwrap_or_default()
}

/// Where the last `@` that may end a login is. A password can hold anything, `/` and spaces too.
fn end_of_login(rest: &str) -> Option<usize> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-.".contains(letter);
    let host = authority(rest);
    if host.contains('.') && host.chars().all(is_plain) {
        return None;
    }
    let mut signs = rest.rmatch_indices('@').map(|(position, _)| position);
    signs.find(|position| {
        let after = &rest[position + 1..];
        !after.starts_with("sha256:") && after.split([' ', '`']).next() != Some("latest")
    })
}

/// Whether a part of the password in `address` could be taken for its host, path or query.
pub fn has_unclear_login(address: &str) -> bool {
    address
        .split_once("://")
        .is_some_and(|(_, rest)| end_of_login(rest).is_some_and(|end| end > authority(rest).len()))
}

/// `text` with the login, query and fragment of each address in it left out. Where it is in doubt,
/// it leaves out more.
pub fn without_secrets(text: &str) -> String {
    let mut parts = text.split("://");
    let mut shown = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let line = part.lines().next().unwrap_or_default();
        let (login, rest) = part.split_at(end_of_login(line).map_or(0, |end| end + 1));
        let is_its_end = |letter: char| letter.is_whitespace() || "`'\"".contains(letter);
        let (address, after) = rest.split_at(rest.find(is_its_end).unwrap_or(rest.len()));
        // That `@` may have stood in a query, and then so does what follows it.
        let address = match login.contains('?') && login.contains('=') {
            true => "...",
            false => address.split(['?', '#']).next().unwrap_or_default(),
        };
        shown.extend(["://", address, after]);
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_part_of_a_password_is_left() {
        for login in [
            "me:hush",
            "hush",
            "me:hu/sh",
            "me:hu#sh",
            "me:hu sh",
            "me:12/hush",
            "me:hu@s.h/x",
            "hu/sh",
            "me:hu?sh",
        ] {
            let text = format!("`https://{login}@example.com:81/a.whl?key=hush` is not ops@latest");
            assert_eq!(
                without_secrets(&text),
                "`https://example.com:81/a.whl` is not ops@latest"
            );
        }
        for text in [
            "git+https://example.com/team/ops@main",
            "docker://localhost:5000/ops@sha256:00",
            "http://a.example:81/ and http://b.example/",
        ] {
            assert_eq!(without_secrets(text), text);
        }
        assert_eq!(
            without_secrets("http://a:81/?to=me@b&key=hush"),
            "http://..."
        );
    }
}
