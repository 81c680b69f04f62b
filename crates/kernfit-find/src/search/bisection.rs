//! Finding the newest release that still serves an old GPU or driver, with few downloads.

/// Of some releases, the newest first, those at the start are too new. Gives how many those are.
///
/// `is_too_new` reads the release at a position, and gives `None` past the last. Steps double until
/// one is not too new, so that a near answer costs few reads, and then the gap is halved.
pub(crate) fn count_too_new<E>(
    mut is_too_new: impl FnMut(usize) -> Result<Option<bool>, E>,
) -> Result<usize, E> {
    let (mut too_new, mut step) = (0, 1);
    let mut fine = loop {
        let position = too_new + step - 1;
        if is_too_new(position)? != Some(true) {
            break position;
        }
        (too_new, step) = (position + 1, step * 2);
    };
    while too_new < fine {
        let middle = too_new.midpoint(fine);
        match is_too_new(middle)? {
            Some(true) => too_new = middle + 1,
            _ => fine = middle,
        }
    }
    Ok(too_new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_boundary_is_found_in_few_reads() {
        for releases in 0..70_usize {
            for boundary in 0..=releases {
                let mut reads = 0;
                let found = count_too_new(|position| {
                    reads += usize::from(position < releases);
                    Ok::<_, ()>((position < releases).then_some(position < boundary))
                });
                assert_eq!(found, Ok(boundary));
                assert!(
                    reads <= 2 * (boundary + 1).ilog2() as usize + 1,
                    "{reads} for {boundary}"
                );
            }
        }
    }
}
