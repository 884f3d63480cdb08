//! Searches that take few tests.

/// The least number in `low..=high` for which `holds` does, given that it holds for `high`.
pub(super) fn first_where<E>(
    mut low: usize,
    mut high: usize,
    mut holds: impl FnMut(usize) -> Result<bool, E>,
) -> Result<usize, E> {
    while low < high {
        let middle = low + (high - low) / 2;
        if holds(middle)? { high = middle } else { low = middle + 1 }
    }
    Ok(high)
}

/// A subset of `items`, in their order, that `suffices` and needs each of its members. All of
/// `items` together must suffice. For `k` members it takes about `k log n` tests.
pub(super) fn minimize<T: Clone, E>(
    items: &[T],
    mut suffices: impl FnMut(&[T]) -> Result<bool, E>,
) -> Result<Vec<T>, E> {
    let (mut needed, mut remaining) = (Vec::new(), items.len());
    loop {
        // The shortest prefix that suffices with what is known to be needed ends in another needed item.
        remaining = first_where(0, remaining, |length| suffices(&[&items[..length], &needed].concat()))?;
        let Some(last) = remaining.checked_sub(1) else { return Ok(needed) };
        needed.insert(0, items[last].clone());
        remaining = last;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_items_that_only_matter_together() {
        let items: Vec<u32> = (0..1000).collect();
        for culprits in [vec![], vec![0], vec![999], vec![17, 400], vec![3, 4, 998]] {
            let mut tests = 0;
            let found = minimize(&items, |subset| {
                tests += 1;
                Ok::<_, ()>(culprits.iter().all(|culprit| subset.contains(culprit)))
            });
            assert_eq!(found, Ok(culprits.clone()));
            assert!(tests <= 10 * (culprits.len() + 1), "{tests}");
        }
    }
}
