//! Says what is wrong with a script's `#!` line. The kernel would say that the script is missing.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The kernel reads no more.
const LONGEST_LINE: u64 = 256;

pub fn problem(script: &Path) -> Option<String> {
    let mut head = Vec::new();
    // Opening a FIFO would wait for a writer.
    let file = script.is_file().then(|| File::open(script))?.ok()?;
    file.take(LONGEST_LINE).read_to_end(&mut head).ok()?;
    let line = head.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    let words = str::from_utf8(line).ok()?.split([' ', '\t']).filter(|word| !word.is_empty());
    let words: Vec<_> = words.collect();
    let interpreter = Path::new(words.first()?);
    // Some interpreters, such as Perl, take one after an option. No shell does.
    let is_fatal = words.len() == 1
        || (words.len() == 2 && interpreter.ends_with("env") && !words[1].starts_with('-'))
        || words[0].ends_with("sh");
    if line.ends_with(b"\r") && is_fatal {
        return Some("its #! line ends in CRLF; save it with LF line endings".to_owned());
    }
    let is_missing = matches!(interpreter.try_exists(), Ok(false));
    is_missing.then(|| format!("its #! line names {interpreter:?}, which does not exist"))
}
