//! Bertsekas' auction algorithm, which assigns objects to spaces one to one.

/// The least that a bid raises a price. The total benefit is within this of the best, for each
/// object, and a space is bid for at most its highest benefit over this many times.
const MIN_RAISE: f64 = 0.005;

/// A space that an object could take, and the benefit if it does.
pub(super) type Offer = (usize, f64);

/// For each object, the space that it takes if the total benefit is to be highest.
pub(super) fn assign(offers: &[Vec<Offer>], spaces: usize) -> Vec<Option<usize>> {
    let (mut prices, mut holders) = (vec![0.0; spaces], vec![None; spaces]);
    let mut taken = vec![None; offers.len()];
    let mut bidders: Vec<_> = (0..offers.len()).rev().collect();
    while let Some(bidder) = bidders.pop() {
        // Taking no space is worth 0.
        let (mut choice, mut best, mut second) = (None, 0.0, 0.0);
        for &(space, benefit) in &offers[bidder] {
            let value = benefit - prices[space];
            if value > best {
                (choice, best, second) = (Some(space), value, best);
            } else if value > second {
                second = value;
            }
        }
        taken[bidder] = choice;
        if let Some(space) = choice {
            prices[space] += best - second + MIN_RAISE;
            bidders.extend(holders[space].replace(bidder));
        }
    }
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best_total(offers: &[Vec<Offer>], used: u32) -> f64 {
        let Some((first, rest)) = offers.split_first() else { return 0.0 };
        let open = first.iter().filter(|(space, _)| used & 1 << space == 0);
        let totals = open.map(|(space, benefit)| benefit + best_total(rest, used | 1 << space));
        totals.fold(best_total(rest, used), f64::max)
    }

    #[test]
    fn it_is_one_to_one_and_as_good_as_trying_everything() {
        let mut state = 1u32;
        let mut random = move || {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            f64::from(state >> 28) / 8.0 - 0.75
        };
        for _ in 0..200 {
            let mut of_object = || (0..4).map(|space| (space, random())).collect();
            let offers: Vec<Vec<_>> = (0..5).map(|_| of_object()).collect();
            let (mut total, mut used) = (0.0, [false; 4]);
            for (offers, space) in offers.iter().zip(assign(&offers, 4)) {
                let Some(space) = space else { continue };
                assert!(!std::mem::replace(&mut used[space], true));
                total += offers[space].1;
            }
            assert!(total >= best_total(&offers, 0) - 5.0 * MIN_RAISE, "{offers:?}");
        }
    }
}
