//! Shows other people's text in a terminal: it may hold escape sequences, or reverse the line.

/// Longer than any line that holds only names that redleader wrote.
const MAX_CHARACTERS: usize = 1000;

pub fn text(text: &str) -> String {
    if text.len() <= MAX_CHARACTERS && is_plain(text) && !text.contains('\n') {
        return text.to_owned();
    }
    let show = |character: char| match is_printable(character) {
        true => character.to_string(),
        false => character.escape_default().to_string(),
    };
    let shown: String = text.chars().take(MAX_CHARACTERS).map(show).collect();
    if text.chars().nth(MAX_CHARACTERS).is_some() { shown + "…" } else { shown }
}

/// It parses to the same value. serde_json escapes only the first 32 characters.
pub fn json(json: String) -> String {
    if is_plain(&json) {
        return json;
    }
    let show = |character: char| match is_printable(character) || character == '\n' {
        true => character.to_string(),
        false => {
            character.encode_utf16(&mut [0; 2]).iter().map(|it| format!("\\u{it:04x}")).collect()
        }
    };
    json.chars().map(show).collect()
}

fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n'))
}

fn is_printable(character: char) -> bool {
    // After a letter, so that an accent counts as printable.
    character.is_ascii_graphic() || format!("a{character}").escape_debug().count() == 2
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "\u{1b}[2J\u{9b}\u{7f}\r\u{202e}\u{200b}\u{e0001}";

    #[test]
    fn what_could_steer_a_terminal_is_escaped_and_words_are_not() {
        assert_eq!(text(HOSTILE), r"\u{1b}[2J\u{9b}\u{7f}\r\u{202e}\u{200b}\u{e0001}");
        let words = "it's \"e\u{301}tape\" 東京 \\ 🦀";
        assert_eq!(text(words), words);
        assert_eq!(text(&"x".repeat(1 << 20)).chars().count(), MAX_CHARACTERS + 1);
    }

    #[test]
    fn json_is_escaped_without_changing_its_value() {
        let value = serde_json::json!({ "holder": HOSTILE });
        let shown = json(format!("{value:#}"));
        assert!(shown.chars().all(|it| it.is_ascii_graphic() || " \n".contains(it)), "{shown}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&shown).unwrap(), value);
    }
}
