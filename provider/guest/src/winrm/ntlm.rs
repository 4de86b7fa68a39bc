//! The client side of NTLMv2 with 128-bit sealing, as in [MS-NLMP].

use hmac::{Hmac, KeyInit, Mac};
use md4::Md4;
use md5::{Digest, Md5};
use rc4::{Rc4, StreamCipher};

use crate::shell::{random, utf16le};
use crate::{Error, Result};

type Key = [u8; 16];

const SIGNATURE: &[u8] = b"NTLMSSP\0";
const UNICODE: u32 = 0x1;
const REQUEST_TARGET: u32 = 0x4;
const SIGN: u32 = 0x10;
const SEAL: u32 = 0x20;
const NTLM: u32 = 0x200;
const ALWAYS_SIGN: u32 = 0x8000;
const EXTENDED_SESSION_SECURITY: u32 = 0x8_0000;
const TARGET_INFO: u32 = 0x80_0000;
const VERSION: u32 = 0x200_0000;
const KEYS_128: u32 = 0x2000_0000;
const KEY_EXCHANGE: u32 = 0x4000_0000;
/// The flags that the server must grant, so that nobody in between can weaken the session.
const REQUIRED: u32 = UNICODE | SIGN | SEAL | EXTENDED_SESSION_SECURITY | KEYS_128 | KEY_EXCHANGE;
const OFFERED: u32 = REQUIRED | REQUEST_TARGET | NTLM | ALWAYS_SIGN | VERSION;
/// No product version, and revision 15 of the protocol.
const OUR_VERSION: [u8; 8] = [0, 0, 0, 0, 0, 0, 0, 15];

const AV_END: u16 = 0;
const AV_FLAGS: u16 = 6;
const AV_TIMESTAMP: u16 = 7;
const AV_TARGET_NAME: u16 = 9;
const AV_CHANNEL_BINDINGS: u16 = 10;
const HAS_MIC: u32 = 2;
const MIC_OFFSET: usize = 72;
pub(super) const SEAL_LENGTH: usize = 16;

pub(super) struct Identity {
    pub domain: String,
    user: String,
    response_key: Key,
}

impl Identity {
    /// `account` is `user`, `DOMAIN\user`, `.\user` or `user@domain`. The last goes whole, with no domain.
    pub fn new(account: &str, password: &str) -> Self {
        let (domain, user) = account.split_once('\\').unwrap_or(("", account));
        let domain = if domain == "." { "" } else { domain };
        // Windows maps one character to one: ß stays ß.
        let upper: String = user
            .chars()
            .map(|c| if c.to_uppercase().len() == 1 { c.to_uppercase().next().unwrap_or(c) } else { c })
            .collect();
        let response_key =
            hmac_md5(&Md4::digest(utf16le(password)).into(), &[&utf16le(&upper), &utf16le(domain)]);
        Self { domain: domain.to_owned(), user: user.to_owned(), response_key }
    }

    /// The NT response and the session base key.
    fn respond(
        &self,
        server_nonce: &[u8],
        client_nonce: &[u8],
        time: &[u8],
        target_info: &[u8],
    ) -> (Vec<u8>, Key) {
        let blob = [&[1, 1, 0, 0, 0, 0, 0, 0], time, client_nonce, &[0; 4], target_info, &[0; 4]].concat();
        let proof = hmac_md5(&self.response_key, &[server_nonce, &blob]);
        ([&proof, blob.as_slice()].concat(), hmac_md5(&self.response_key, &[&proof]))
    }

    /// Answers a challenge. `certificate_hash` binds the answer to a TLS connection.
    pub fn authenticate(
        &self,
        message: &[u8],
        host: &str,
        certificate_hash: Option<&[u8]>,
    ) -> Result<(Vec<u8>, Sealer)> {
        let challenge =
            Challenge::parse(message).ok_or_else(|| Error::failed("the NTLM challenge is malformed"))?;
        if challenge.flags & REQUIRED != REQUIRED {
            return Err(Error::failed("the server does not offer NTLMv2 with 128-bit encryption"));
        }
        let time =
            challenge.pair(AV_TIMESTAMP).map_or_else(|| file_time().to_le_bytes().to_vec(), <[u8]>::to_vec);
        let target_info = challenge.our_target_info(host, certificate_hash);
        let (response, base_key) = self.respond(challenge.nonce, &random::<8>()?, &time, &target_info);
        let session_key: Key = random()?;
        let mut wrapped_key = session_key;
        cipher(&base_key)?.apply_keystream(&mut wrapped_key);

        let fields: [&[u8]; 6] =
            [&[0; 24], &response, &utf16le(&self.domain), &utf16le(&self.user), &[], &wrapped_key];
        let mut answer = [SIGNATURE, &3u32.to_le_bytes()].concat();
        let mut offset = MIC_OFFSET + 16;
        for field in fields {
            let length =
                u16::try_from(field.len()).map_err(|_| Error::failed("an NTLM field is too long"))?;
            answer.extend([length.to_le_bytes(), length.to_le_bytes()].concat());
            answer.extend((offset as u32).to_le_bytes());
            offset += field.len();
        }
        answer.extend((challenge.flags & (OFFERED | TARGET_INFO) | VERSION).to_le_bytes());
        answer.extend(OUR_VERSION);
        answer.extend([0; 16]);
        answer.extend(fields.concat());
        let mic = hmac_md5(&session_key, &[&negotiate(), message, &answer]);
        answer[MIC_OFFSET..MIC_OFFSET + 16].copy_from_slice(&mic);
        Ok((answer, Sealer::new(&session_key)?))
    }
}

/// The first message.
pub(super) fn negotiate() -> Vec<u8> {
    let empty_field = [0, 0, 0, 0, 40, 0, 0, 0];
    [SIGNATURE, &1u32.to_le_bytes(), &OFFERED.to_le_bytes(), &empty_field, &empty_field, &OUR_VERSION]
        .concat()
}

struct Challenge<'a> {
    flags: u32,
    nonce: &'a [u8],
    pairs: Vec<(u16, &'a [u8])>,
}

impl<'a> Challenge<'a> {
    fn parse(message: &'a [u8]) -> Option<Self> {
        let short = |bytes: &[u8], at: usize| Some(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let long = |at: usize| Some(u32::from_le_bytes(*message.get(at..)?.first_chunk()?));
        if !message.starts_with(SIGNATURE) || long(8)? != 2 {
            return None;
        }
        let mut info = message.get(long(44)? as usize..)?.get(..short(message, 40)?.into())?;
        let mut pairs = Vec::new();
        while let Some(id) = short(info, 0).filter(|id| *id != AV_END) {
            let (value, rest) = info.get(4..)?.split_at_checked(short(info, 2)?.into())?;
            pairs.push((id, value));
            info = rest;
        }
        Some(Self { flags: long(20)?, nonce: message.get(24..32)?, pairs })
    }

    fn pair(&self, id: u16) -> Option<&'a [u8]> {
        self.pairs.iter().find(|(other, _)| *other == id).map(|(_, value)| *value)
    }

    /// The server's pairs, and what we state under the protection of the response.
    fn our_target_info(&self, host: &str, certificate_hash: Option<&[u8]>) -> Vec<u8> {
        let flags = self
            .pair(AV_FLAGS)
            .and_then(|value| value.first_chunk())
            .map_or(0, |value| u32::from_le_bytes(*value));
        let bindings: Key = certificate_hash.map_or([0; 16], |hash| {
            let data = [b"tls-server-end-point:", hash].concat();
            // A gss_channel_bindings_struct with no addresses.
            Md5::digest([&[0; 16][..], &(data.len() as u32).to_le_bytes(), &data].concat()).into()
        });
        let ours: [(u16, &[u8]); 4] = [
            (AV_FLAGS, &(flags | HAS_MIC).to_le_bytes()),
            (AV_TARGET_NAME, &utf16le(&format!("HTTP/{host}"))),
            (AV_CHANNEL_BINDINGS, &bindings),
            (AV_END, &[]),
        ];
        let theirs = self.pairs.iter().filter(|(id, _)| ours.iter().all(|(our_id, _)| our_id != id));
        let encode = |(id, value): &(u16, &[u8])| {
            [&id.to_le_bytes(), &(value.len() as u16).to_le_bytes(), *value].concat()
        };
        theirs.flat_map(encode).chain(ours.iter().flat_map(encode)).collect()
    }
}

/// Seals what we send and opens what we receive. Its state belongs to one connection.
pub(super) struct Sealer {
    outgoing: Direction,
    incoming: Direction,
}

struct Direction {
    signing_key: Key,
    cipher: Rc4,
    sequence: u32,
}

impl Direction {
    fn new(session_key: &Key, direction: &str) -> Result<Self> {
        let derive = |purpose: &str| -> Key {
            let constant = format!("session key to {direction} {purpose} key magic constant\0");
            Md5::digest([session_key, constant.as_bytes()].concat()).into()
        };
        Ok(Self { signing_key: derive("signing"), cipher: cipher(&derive("sealing"))?, sequence: 0 })
    }

    /// Signs a message. Call it after the message has passed through the cipher, whose state it continues.
    fn signature(&mut self, plain: &[u8]) -> Vec<u8> {
        let sequence = self.sequence.to_le_bytes();
        self.sequence = self.sequence.wrapping_add(1);
        let mut checksum = hmac_md5(&self.signing_key, &[&sequence, plain]);
        self.cipher.apply_keystream(&mut checksum[..8]);
        [&1u32.to_le_bytes(), &checksum[..8], &sequence].concat()
    }
}

impl Sealer {
    fn new(session_key: &Key) -> Result<Self> {
        Ok(Self {
            outgoing: Direction::new(session_key, "client-to-server")?,
            incoming: Direction::new(session_key, "server-to-client")?,
        })
    }

    /// The signature, followed by the ciphertext.
    pub fn seal(&mut self, plain: &[u8]) -> Vec<u8> {
        let mut sealed = [&[0; SEAL_LENGTH], plain].concat();
        self.outgoing.cipher.apply_keystream(&mut sealed[SEAL_LENGTH..]);
        sealed[..SEAL_LENGTH].copy_from_slice(&self.outgoing.signature(plain));
        sealed
    }

    pub fn open(&mut self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (signature, ciphertext) = sealed.split_at_checked(SEAL_LENGTH)?;
        let mut plain = ciphertext.to_vec();
        self.incoming.cipher.apply_keystream(&mut plain);
        (self.incoming.signature(&plain) == signature).then_some(plain)
    }
}

fn cipher(key: &Key) -> Result<Rc4> {
    Rc4::new_from_slice(key).map_err(Error::failed)
}

fn hmac_md5(key: &Key, parts: &[&[u8]]) -> Key {
    // HMAC pads a short key with zeros in just this way.
    let mut block = [0; 64];
    block[..key.len()].copy_from_slice(key);
    let mut mac = <Hmac<Md5> as KeyInit>::new(&block.into());
    parts.iter().for_each(|part| mac.update(part));
    mac.finalize().into_bytes().into()
}

/// Tenths of a microsecond since 1601.
fn file_time() -> u64 {
    (std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() + 11_644_473_600) * 10_000_000
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::winrm::mutants::{MUTANTS, mutants};

    /// The challenge of [MS-NLMP] 4.2.4.3.
    fn challenge() -> Vec<u8> {
        let text = "4e544c4d53535000020000000c000c003800000033828ae20123456789abcdef00000000000000002400240044000000\
                    060070170000000f53006500720076006500720002000c0044006f006d00610069006e0001000c005300650072007600\
                    6500720000000000";
        (0..text.len()).step_by(2).map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap()).collect()
    }

    #[test]
    fn the_response_matches_the_specification() {
        let (identity, message) = (Identity::new(r"Domain\User", "Password"), challenge());
        assert_eq!(hex::encode(identity.response_key), "0c868a403bfd7a93a3001ef22ef02e3f");
        let nonce = Challenge::parse(&message).unwrap().nonce;
        let (response, base_key) = identity.respond(nonce, &[0xaa; 8], &[0; 8], &message[0x44..]);
        assert_eq!(hex::encode(&response[..16]), "68cd0ab851e51c96aabc927bebef6a1c");
        assert_eq!(hex::encode(base_key), "8de40ccadbc14a82f15cb0ad0de95ca3");
        let mut session_key = [0x55; 16];
        cipher(&base_key).unwrap().apply_keystream(&mut session_key);
        assert_eq!(hex::encode(session_key), "c5dad2544fc9799094ce1ce90bc9d03e");
    }

    #[test]
    fn sealing_matches_the_specification() {
        let mut sealer = Sealer::new(&[0x55; 16]).unwrap();
        assert_eq!(hex::encode(sealer.outgoing.signing_key), "4788dc861b4782f35d43fd98fe1a2d39");
        let sealed = sealer.seal(&utf16le("Plaintext"));
        assert_eq!(hex::encode(&sealed[..SEAL_LENGTH]), "010000007fb38ec5c55d497600000000");
        assert_eq!(hex::encode(&sealed[SEAL_LENGTH..]), "54e50165bf1936dc996020c1811b0f06fb5f");
    }

    #[test]
    fn a_changed_or_repeated_message_does_not_open() {
        let client = || Sealer::new(&[7; 16]).unwrap();
        let mut server = Sealer { outgoing: client().incoming, incoming: client().outgoing };
        let mut sealed = server.seal(b"reply");
        let mut receiver = client();
        assert_eq!(receiver.open(&sealed).unwrap(), b"reply");
        assert!(receiver.open(&sealed).is_none());
        sealed[SEAL_LENGTH] ^= 1;
        assert!(client().open(&sealed).is_none());
    }

    #[test]
    fn short_or_weak_challenges_are_refused() {
        let (identity, mut message) = (Identity::new("u", "p"), challenge());
        assert!(identity.authenticate(&message, "h", None).is_ok());
        for length in 0..message.len() {
            assert!(identity.authenticate(&message[..length], "h", None).is_err());
        }
        message[20] &= !(SEAL as u8);
        assert!(identity.authenticate(&message, "h", None).is_err());
    }

    #[test]
    fn damaged_challenges_never_panic_and_damaged_seals_never_open() {
        let identity = Identity::new("u", "p");
        let accepted = mutants(&challenge()).filter(|m| identity.authenticate(m, "h", None).is_ok()).count();
        assert!((1..MUTANTS).contains(&accepted));

        let client = || Sealer::new(&[7; 16]).unwrap();
        let sealed = Sealer { outgoing: client().incoming, incoming: client().outgoing }.seal(b"reply");
        assert!(mutants(&sealed).all(|mutant| mutant == sealed || client().open(&mutant).is_none()));
    }
}
