//! Thumbprints as people paste them.

use vim::Thumbprint;

const CERTIFICATE: &[u8] = b"abc";
const SHA1: &str = "A9:99:3E:36:47:06:81:6A:BA:3E:25:71:78:50:C2:6C:9C:D0:D8:9D";

#[test]
fn every_usual_spelling_is_understood() {
    for colons in [SHA1.to_owned(), Thumbprint::of(CERTIFICATE).to_string()] {
        let bare = colons.replace(':', "").to_lowercase();
        for text in [
            colons.clone(),
            colons.replace(':', "-"),
            colons.replace(':', "\u{a0}"),
            format!("\u{200e}{}\r\n", colons.replace(':', " ").to_lowercase()),
            format!("sha256 Fingerprint={colons}"),
            format!("SHA-256: {colons}"),
            format!("vc-01.example.test {colons}"),
            format!("vc-01 {colons}"),
            format!("sha256:{bare}"),
            format!("\"{bare}\""),
        ] {
            let parsed = Thumbprint::parse(&text).unwrap_or_else(|| panic!("{text}"));
            assert!(parsed.matches(CERTIFICATE) && !parsed.matches(b"abd"), "{text}");
            assert_eq!(parsed.to_string(), colons);
        }
    }
}

#[test]
fn a_damaged_one_is_refused() {
    let mistyped = format!("{}0O:{SHA1}", "00:".repeat(11));
    for text in
        ["", "true", "éé", &SHA1[3..], &SHA1[1..], &format!("{SHA1}:00"), &format!("{SHA1} x"), &mistyped]
    {
        assert_eq!(Thumbprint::parse(text), None, "{text}");
    }
}
