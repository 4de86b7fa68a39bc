//! Which entry of one list is which entry of another.

use serde_json::Value;

use crate::shape::Shape;
use crate::value::field;

/// An entry that declares a field of this name gets its index in the program's list there.
pub(crate) const POSITION: &str = "__position";

/// A list entry and its index.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub index: usize,
    pub value: &'a Value,
}

/// Whether a declared entry (the first) and a known one (the second) are the same thing.
pub type Pass = fn(Entry, Entry) -> bool;

#[derive(Clone, Copy, Default)]
pub enum Pairing {
    #[default]
    ByPosition,
    ByValue,
    ByKey(&'static [&'static str]),
    ByPasses(&'static [Pass]),
}

/// For each declared entry, the index of its counterpart. No known entry is given out twice.
pub(crate) fn pair(list: &Shape, declared: &[Value], known: &[Value]) -> Vec<Option<usize>> {
    let mut pairs = vec![None; declared.len()];
    let Some(item) = list.item() else { return pairs };
    let mut taken = vec![false; known.len()];
    let mut run = |same: &dyn Fn(Entry, Entry) -> bool| {
        for (index, (value, pair)) in declared.iter().zip(&mut pairs).enumerate() {
            if pair.is_none() {
                let is_match =
                    |at: &usize| same(Entry { index, value }, Entry { index: *at, value: &known[*at] });
                *pair = (0..known.len()).filter(|at| !taken[*at]).find(is_match);
                pair.iter().for_each(|at| taken[*at] = true);
            }
        }
    };
    match list.rules.pairing {
        Pairing::ByPosition => run(&|a, b| a.index == b.index),
        Pairing::ByValue => run(&|a, b| item.is_met(a.value, Some(b.value))),
        Pairing::ByKey(keys) => run(&|a, b| keys.iter().all(|key| same_field(item, key, a.value, b.value))),
        Pairing::ByPasses(passes) => passes.iter().for_each(|pass| run(pass)),
    }
    pairs
}

fn same_field(block: &Shape, name: &str, a: &Value, b: &Value) -> bool {
    block.member(name).is_some_and(|shape| {
        match [a, b].map(|entry| field(Some(entry), name).or(shape.default())) {
            [Some(a), b] => shape.is_met(a, b),
            [None, b] => b.is_none_or(|b| shape.is_met(b, None)),
        }
    })
}

/// Records on a known entry which entry of the program it answers to.
pub(crate) fn set_position(item: &Shape, entry: &mut Value, index: usize) {
    if item.member(POSITION).is_some() {
        crate::value::put(entry, POSITION, Some(index.into()));
    }
}
