//! The smallest set with some property, in a number of tests that grows with the logarithm.

/// A minimal subset of `items` for which `holds` is true, given that it is true for all of them
/// and false for none. `None` if it would have more than `most` members.
///
/// This is QuickXplain, unrolled: bisect for the last member that is needed, keep it, and go on
/// among the items before it until those kept are enough by themselves. `holds` is told when it
/// is asked that last question, as a wrong yes there would lose a member for good.
pub async fn minimal<T: Clone, E>(
    items: &[T],
    most: usize,
    holds: impl AsyncFn(&[T], bool) -> Result<bool, E>,
) -> Result<Option<Vec<T>>, E> {
    let (mut kept, mut rest) = (Vec::new(), items);
    while !rest.is_empty() && (kept.is_empty() || !holds(&kept, true).await?) {
        if kept.len() == most {
            return Ok(None);
        }
        let (mut too_few, mut enough) = (0, rest.len());
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            match holds(&[&rest[..middle], &kept].concat(), false).await? {
                true => enough = middle,
                false => too_few = middle,
            }
        }
        kept.insert(0, rest[enough - 1].clone());
        rest = &rest[..enough - 1];
    }
    Ok(Some(kept))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures::FutureExt;

    use super::*;

    fn find(size: usize, planted: &[usize], most: usize) -> (Option<Vec<usize>>, u32) {
        let (items, tests): (Vec<_>, _) = ((0..size).collect(), Cell::new(0));
        let holds = async |kept: &[usize], _| {
            tests.set(tests.get() + 1);
            Ok::<_, ()>(planted.iter().all(|item| kept.contains(item)))
        };
        (minimal(&items, most, holds).now_or_never().unwrap().unwrap(), tests.get())
    }

    #[test]
    fn any_planted_set_is_found_in_few_tests() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            let (size, members) = (rng.usize(1..=128), rng.usize(1..=3));
            let mut planted = rng.choose_multiple(0..size, members);
            planted.sort();
            let (found, tests) = find(size, &planted, 3);
            assert_eq!(found, Some(planted));
            assert!(tests <= 8 * members as u32);
        }
    }

    #[test]
    fn a_set_past_the_limit_is_given_up() {
        assert_eq!(find(10, &[1, 2, 3, 4], 3).0, None);
    }
}
