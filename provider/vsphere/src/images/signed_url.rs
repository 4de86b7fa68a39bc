//! URLs that carry their own credentials.

/// The query parameters with which S3, Google Cloud Storage, CloudFront and Azure sign a URL, in lower case.
const SIGNING_PREFIXES: [&str; 2] = ["x-amz-", "x-goog-"];
const SIGNING_NAMES: [&str; 26] = [
    "awsaccesskeyid",
    "expires",
    "googleaccessid",
    "key-pair-id",
    "policy",
    "signature",
    "token",
    "access_token",
    "se",
    "ses",
    "si",
    "sig",
    "sip",
    "ske",
    "skoid",
    "sks",
    "skt",
    "sktid",
    "skv",
    "sp",
    "spr",
    "sr",
    "srt",
    "ss",
    "st",
    "sv",
];

/// The part of a URL that says which file it means. Anything else, such as a path, stays as it is.
pub fn without_credentials(location: &str) -> String {
    let Some(mut url) = reqwest::Url::parse(location).ok().filter(|url| url.scheme().starts_with("http"))
    else {
        return location.to_owned();
    };
    let signs =
        |name: &str| SIGNING_NAMES.contains(&name) || SIGNING_PREFIXES.iter().any(|it| name.starts_with(it));
    let kept: Vec<_> =
        url.query_pairs().into_owned().filter(|(name, _)| !signs(&name.to_lowercase())).collect();
    url.query_pairs_mut().clear().extend_pairs(kept);
    // These fail only for a URL without a host, which has no credentials either.
    let _ = (url.set_username(""), url.set_password(None));
    url.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_credentials_are_left_out_of_the_comparison() {
        let same = |a, b| without_credentials(a) == without_credentials(b);
        assert!(same("https://me:old@h/a.ova?X-Amz-Signature=1&X-Amz-Date=2", "https://h/a.ova"));
        assert!(same("https://h/a.ova?sv=1&sig=a&id=7", "https://h/a.ova?id=7&sv=2&sig=b"));
        assert!(!same("https://h/get?id=7&sig=a", "https://h/get?id=8&sig=a"));
        assert!(!same("https://h/a.ova", "https://h/b.ova"));
        assert!(!same(r"C:\images\a.ova", r"C:\images\b.ova"));
    }
}
