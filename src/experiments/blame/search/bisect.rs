//! The smallest set with some property, in a number of tests that grows with the logarithm.

/// Wrong answers that one search recovers from.
const MOST_SLIPS: usize = 2;

/// Why no minimal set was found.
#[derive(Debug, PartialEq)]
pub enum GaveUp {
    TooMany,
    AnswersDisagree,
}

/// A minimal subset of `items` for which `holds` is true, given that it is true for all of them
/// and false for none. It may have at most `most` members.
///
/// This is QuickXplain, unrolled: bisect for the last member that is needed, keep it, and go on
/// among the items before it until those kept are enough by themselves. `holds` is told when to
/// answer firmly, and must then stand by that answer.
pub async fn minimal<T: Clone, E>(
    items: &[T],
    most: usize,
    holds: impl AsyncFn(&[T], bool) -> Result<bool, E>,
) -> Result<Result<Vec<T>, GaveUp>, E> {
    let mut kept = Vec::new();
    let mut rest = items;
    let mut slips = 0;
    while !rest.is_empty() {
        if kept.len() == most {
            return Ok(Err(GaveUp::TooMany));
        }
        if slips > MOST_SLIPS {
            return Ok(Err(GaveUp::AnswersDisagree));
        }
        let with = async |count, firmly| holds(&[&rest[..count], &kept].concat(), firmly).await;
        let enough = boundary(rest.len(), async |count| with(count, false).await).await?;
        let found = [&rest[enough - 1..enough], &kept].concat();
        if enough == 1 || holds(&found, true).await? {
            return Ok(Ok(found));
        }
        // More members are needed, or an answer was wrong. If one was, it is at this edge.
        if !with(enough - 1, true).await? && with(enough, true).await? {
            kept = found;
            rest = &rest[..enough - 1];
        } else {
            slips += 1;
        }
    }
    Ok(Ok(kept))
}

/// The least count for which `holds` is true, given that it is true for `all` and false for none.
pub async fn boundary<E>(
    all: usize,
    holds: impl AsyncFn(usize) -> Result<bool, E>,
) -> Result<usize, E> {
    let mut too_few = 0;
    let mut enough = all;
    while enough - too_few > 1 {
        let middle = too_few.midpoint(enough);
        if holds(middle).await? {
            enough = middle;
        } else {
            too_few = middle;
        }
    }
    Ok(enough)
}

/// The fewest halves such that, for any two items, some half holds the first and not the second.
///
/// Each item is in its own choice of half the halves, so no choice is within another (Sperner).
pub fn halves<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let choices =
        |count: u32| (0..1_u32 << count).filter(move |bits| bits.count_ones() == count / 2);
    let count = (2..24)
        .find(|&count| choices(count).count() >= items.len())
        .unwrap_or(24);
    let half = |bit: u32| {
        let chosen = items
            .iter()
            .zip(choices(count))
            .filter(|(_, bits)| bits >> bit & 1 == 1);
        chosen.map(|(item, _)| item.clone()).collect::<Vec<_>>()
    };
    (0..count)
        .map(half)
        .filter(|half| !half.is_empty())
        .collect()
}

/// For when removing all of `items` does not help, since one is needed while another harms.
pub fn subsets<T: Clone + PartialEq>(items: &[T]) -> Vec<Vec<T>> {
    /// The first few are also tried by themselves, in case every half holds one that is needed.
    const MOST_SINGLES: usize = 4;
    let singles = items.chunks(1).take(MOST_SINGLES).map(<[_]>::to_vec);
    crate::text::unique(halves(items).into_iter().chain(singles))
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
        (
            minimal(&items, most, holds)
                .now_or_never()
                .unwrap()
                .unwrap()
                .ok(),
            tests.get(),
        )
    }

    #[test]
    fn any_planted_set_is_found_in_few_tests() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            let size = rng.usize(1..=128);
            let members = rng.usize(1..=3);
            let mut planted = rng.choose_multiple(0..size, members);
            planted.sort_unstable();
            let (found, tests) = find(size, &planted, 3);
            assert_eq!(found, Some(planted));
            assert!(tests <= 10 * members as u32);
        }
    }

    #[test]
    fn one_wrong_answer_that_was_not_firm_does_no_harm() {
        let items = (0..32).collect::<Vec<_>>();
        for (planted, slip) in (1..32).flat_map(|planted| (0..5).map(move |slip| (planted, slip))) {
            let asked = Cell::new(0);
            let holds = async |kept: &[usize], firmly: bool| {
                let slips = !firmly && asked.replace(asked.get() + 1) == slip;
                Ok::<_, ()>(kept.contains(&planted) != slips)
            };
            let found = minimal(&items, 3, holds)
                .now_or_never()
                .unwrap()
                .unwrap()
                .unwrap();
            // The first item alone is taken on trust, and left to the confirmation.
            assert!(found == [planted] || found == [0], "{planted}: {found:?}");
        }
    }

    #[test]
    fn some_half_parts_any_two_items() {
        for (size, count) in [(2, 2), (6, 4), (40, 8), (100, 9)] {
            let halves = halves(&(0..size).collect::<Vec<_>>());
            let parted = |a, b| {
                halves
                    .iter()
                    .any(|half| half.contains(&a) && !half.contains(&b))
            };
            assert!((0..size).all(|a| (0..size).all(|b| a == b || parted(a, b))));
            assert_eq!(halves.len(), count);
        }
    }

    #[test]
    fn a_set_past_the_limit_is_given_up() {
        assert_eq!(find(10, &[1, 2, 3, 4], 3).0, None);
    }
}
