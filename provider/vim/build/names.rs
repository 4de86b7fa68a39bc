//! Rust spellings of the API's names.

/// Splits at underscores and changes of case: `numCPUs` is `num`, `cpus`; `CloneVM_Task` is `clone`, `vm`, `task`.
fn words(name: &str) -> Vec<String> {
    let name = name.replace("CPUs", "Cpus").replace("IOPs", "Iops").replace("IPv", "Ipv");
    let letters: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (at, &letter) in letters.iter().enumerate() {
        let follows_lower = at > 0 && !letters[at - 1].is_ascii_uppercase();
        let precedes_lower = letters.get(at + 1).is_some_and(char::is_ascii_lowercase);
        if letter.is_ascii_uppercase() && (follows_lower || precedes_lower) {
            spaced.push('_');
        }
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced.split('_').filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

pub fn snake(name: &str) -> String {
    words(name).join("_")
}

pub fn camel(name: &str) -> String {
    words(name).iter().map(|word| word[..1].to_ascii_uppercase() + &word[1..]).collect()
}

pub fn getter(name: &str) -> String {
    match snake(name).as_str() {
        keyword
        @ ("type" | "ref" | "mod" | "use" | "match" | "override" | "static" | "virtual" | "final") => {
            format!("r#{keyword}")
        }
        other => other.to_owned(),
    }
}
