//! An alarm has one list of triggers and one of actions, where a program has a list for each kind.

/// One kind of entry in such a list.
pub trait Part: PartialEq + Sized {
    type Raw: Clone;

    /// `None` for another kind, and for what no program can say.
    fn parse(raw: &Self::Raw) -> Option<Self>;

    fn build(&self) -> Self::Raw;
}

pub fn parse_all<P: Part>(all: &[P::Raw]) -> Option<Vec<P>> {
    Some(all.iter().filter_map(P::parse).collect())
}

/// Replaces the entries of one kind. One that stays is sent as it came, with details that `P` does not hold.
pub fn replace_all<P: Part>(all: &mut Vec<P::Raw>, wanted: &Option<Vec<P>>) {
    let mut old: Vec<P::Raw> = all.extract_if(.., |raw| P::parse(raw).is_some()).collect();
    for part in wanted.iter().flatten() {
        let kept = old.iter().position(|raw| P::parse(raw).as_ref() == Some(part));
        all.push(kept.map_or_else(|| part.build(), |at| old.remove(at)));
    }
}

/// A text that vSphere leaves out when it is empty.
pub fn or_empty(reported: Option<&str>) -> Option<String> {
    Some(reported.unwrap_or("").to_owned())
}
