//! Pulumi's assets and archives as the source of a copy.

use guest::Source;
use serde_json::Value;

const SIGNATURE: &str = "4dabf18193072939515e22adb298388d";
const ASSET: &str = "c44067f5952c0a294b673a41bacd8c17";
const ARCHIVE: &str = "0def7320c3a5731c473e5ecbe6d01bc7";

/// The error continues a sentence that begins with the property's name.
pub fn source_of(value: &Value) -> Result<Source, &'static str> {
    let text = |name: &str| value[name].as_str().filter(|text| !text.is_empty());
    if text("uri").is_some() {
        return Err(
            "holds a remote asset or archive; download it first, or fetch it in the guest with a Command",
        );
    }
    match (value[SIGNATURE].as_str(), text("path")) {
        (Some(ASSET), Some(path)) => Ok(Source::File(path.into())),
        (Some(ARCHIVE), Some(path)) => Ok(Source::Tree(path.into())),
        (Some(ASSET), None) => match text("text") {
            Some(text) => Ok(Source::Text(text.to_owned().into())),
            // An empty text and a content that the engine has left out look alike, but for the hash.
            None if text("hash").is_none_or(|hash| hash == EMPTY_SHA256) => {
                Ok(Source::Text(Default::default()))
            }
            None => Err("reached the provider without its content; take it out of ignoreChanges"),
        },
        (Some(ARCHIVE), None) => {
            let members = value["assets"].as_object().into_iter().flatten();
            members
                .map(|(name, member)| Ok((name.clone(), source_of(member)?)))
                .collect::<Result<_, _>>()
                .map(Source::Members)
        }
        _ => Err(
            "must be an asset or an archive, such as a FileAsset or a FileArchive; text goes in `content`",
        ),
    }
}

const EMPTY_SHA256: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
