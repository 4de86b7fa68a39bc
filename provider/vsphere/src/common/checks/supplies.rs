//! The space and the reservations that the resources of one run ask for between them. Each resource counts once,
//! however often it is checked.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use crate::prelude::*;

/// The types of datastore on which the storage policy or the array decides whether a disk is thick.
pub const THIN_BY_NATURE: &[&str] = &["vsan", "NFS", "NFS41", "VVOL"];

/// Something that several resources draw on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Supply {
    /// The GiB of the datastore, or datastore cluster, with this id.
    Space(String),
    /// The MHz of the pool with this id.
    Cpu(String),
    /// Its MiB.
    Memory(String),
}

/// A supply that is too small.
#[derive(Debug, PartialEq)]
pub struct Shortage {
    pub free: i64,
    /// What other resources of the run take of that.
    pub taken: i64,
    /// Whether the latest reading has room for this resource by itself.
    pub fits_alone: bool,
}

#[derive(Default)]
struct Ledger {
    /// By URN.
    amounts: HashMap<String, HashMap<Supply, i64>>,
    /// The sums of `amounts`.
    totals: HashMap<Supply, i128>,
    /// The most that was seen free. Later readings lack what the run has taken meanwhile.
    most_free: HashMap<Supply, i64>,
    has_deleted: bool,
}

fn with<T>(cx: &Cx, action: impl FnOnce(&mut Ledger) -> T) -> T {
    action(&mut cx.provider().cache::<Mutex<Ledger>>().lock().unwrap_or_else(PoisonError::into_inner))
}

impl Supply {
    /// Claims an amount, where `free` has been seen. A negative amount is given back.
    pub fn take(&self, cx: &Cx, amount: i64, free: i64) -> Option<Shortage> {
        with(cx, |ledger| ledger.take(cx.urn(), self, amount, free))
    }
}

impl Shortage {
    /// What the other resources leave.
    pub fn left(&self) -> i64 {
        self.free.saturating_sub(self.taken).max(0)
    }
}

/// Takes back all that this resource has claimed.
pub fn withdraw(cx: &Cx) {
    with(cx, |ledger| ledger.withdraw(cx.urn()));
}

/// What a deletion frees is not known, so from then on each claim is held only against its own reading.
pub fn note_deletion(cx: &Cx) {
    with(cx, |ledger| ledger.has_deleted = true);
}

impl Ledger {
    fn withdraw(&mut self, urn: &str) {
        for (supply, amount) in self.amounts.remove(urn).unwrap_or_default() {
            *self.totals.entry(supply).or_default() -= i128::from(amount);
        }
    }

    fn take(&mut self, urn: &str, supply: &Supply, amount: i64, free: i64) -> Option<Shortage> {
        let before = self.amounts.entry(urn.to_owned()).or_default().insert(supply.clone(), amount);
        let total = self.totals.entry(supply.clone()).or_default();
        let of_others = *total - i128::from(before.unwrap_or(0));
        *total = of_others + i128::from(amount);
        let most = self.most_free.entry(supply.clone()).or_insert(free);
        *most = free.max(*most);
        if amount <= 0 {
            return None;
        }
        let taken = of_others.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let fits_alone = amount.saturating_add(taken.min(0)) <= free;
        if amount.saturating_add(taken) > *most && !self.has_deleted {
            return Some(Shortage { free: *most, taken, fits_alone });
        }
        (!fits_alone).then_some(Shortage { free, taken: 0, fits_alone })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPACE: &Supply = &Supply::Space(String::new());

    #[test]
    fn a_resource_counts_once_however_often_it_is_checked() {
        let mut ledger = Ledger::default();
        for _ in 0..3 {
            assert_eq!(ledger.take("a", SPACE, 60, 100), None);
        }
        assert_eq!(ledger.take("b", &Supply::Cpu(String::new()), 60, 100), None);
        assert_eq!(
            ledger.take("c", SPACE, 60, 100),
            Some(Shortage { free: 100, taken: 60, fits_alone: true })
        );
    }

    #[test]
    fn what_is_withdrawn_no_longer_counts() {
        let mut ledger = Ledger::default();
        assert_eq!(ledger.take("a", SPACE, 60, 100), None);
        assert!(ledger.take("b", SPACE, i64::MAX, 100).is_some());
        ledger.withdraw("b");
        assert_eq!(ledger.take("c", SPACE, 41, 100).map(|it| it.taken), Some(60));
    }

    #[test]
    fn what_the_run_has_allocated_is_not_counted_twice() {
        let mut ledger = Ledger::default();
        assert_eq!(ledger.take("a", SPACE, 60, 100), None);
        assert_eq!(ledger.take("b", SPACE, 40, 40), None);
        assert_eq!(
            ledger.take("c", SPACE, 1, 0),
            Some(Shortage { free: 100, taken: 100, fits_alone: false })
        );
    }

    #[test]
    fn what_is_given_back_or_deleted_can_be_taken() {
        let mut ledger = Ledger::default();
        assert_eq!(ledger.take("a", SPACE, -50, 10), None);
        assert_eq!(ledger.take("b", SPACE, 60, 10), None);
        ledger.has_deleted = true;
        assert_eq!(ledger.take("c", SPACE, 10, 10), None);
        assert!(ledger.take("d", SPACE, 11, 10).is_some());
    }
}
