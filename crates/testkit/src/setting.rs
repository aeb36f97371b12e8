//! Numbers that `make` passes to a long run.

pub fn setting(name: &str, usual: u64) -> u64 {
    let Some(text) = std::env::var(name).ok().filter(|text| !text.is_empty()) else { return usual };
    text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}, not a whole number"))
}
