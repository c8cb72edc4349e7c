//! The server's side of a two-step password check.

use grammers_tl_types::{enums, types};
use num_bigint::BigUint;
use sha2::{Digest, Sha256};

pub(crate) const PASSWORD: &str = "open sesame";
const SALTS: [&[u8]; 2] = [b"salt one", b"salt two"];
const GENERATOR: u8 = 2;
/// The server's secret exponent.
const SECRET: u32 = 65_537;
/// Group 14 of RFC 3526.
const PRIME: &str = "\
    ffffffffffffffffc90fdaa22168c234c4c6628b80dc1cd129024e088a67cc74020bbea63b139b22514a0879\
    8e3404ddef9519b3cd3a431b302b0a6df25f14374fe1356d6d51c245e485b576625e7ec6f44c42e9a637ed6b\
    0bff5cb6f406b7edee386bfb5a899fa5ae9f24117c4b1fe649286651ece45b3dc2007cb8a163bf0598da4836\
    1c55d39a69163fa8fd24cf5f83655d23dca3ad961c62f356208552bb9ed529077096966d670c354e4abc9804\
    f1746c08ca18217c32905e462e36ce3be39e772c180e86039b2783a2ec07a28fb5c55df06f4c52c9de2bcbf6\
    955817183995497cea956ae515d2261898fa051015728e5a8aacaa68ffffffffffffffff";
/// What Telegram keeps of the password, worked out with Python's `hashlib`.
const VERIFIER: &str = "\
    867f0157edd4f0d829f0bfec327a1d38a7ed26289a26e53973ab22fe20fb670d71c951ce815e8dc68af2059e\
    7a47349f0d95a4d2db67efd0529a99be9e1bd035780ca3a94cd8b1e1b50269d9b856986c3278087b30c49715\
    63ab38a5ec7c416ab60145eaad8496a062786c2fe4d1b412189bf7afd0d9f12140f7581ee0e2b78a8036a9ab\
    9689f256bd2ad00ae5237deff72b9bb219d3c4fc77f24743b9566ce5f15379860856554cc65ea2d009202054\
    23b26b6a0c33fb34a816fa36c88be9504f406293ab93865ce16a3d89a3172de659f4b21bfdc136717be84071\
    5a78a51a3a0172f8e1267e9252a8a7b7858ab2b9ce50052fb5a8da571fa9d41c10113146";

pub(crate) fn challenge() -> enums::account::Password {
    let group = types::PasswordKdfAlgoSha256Sha256Pbkdf2Hmacsha512iter100000Sha256ModPow {
        salt1: SALTS[0].into(),
        salt2: SALTS[1].into(),
        g: GENERATOR.into(),
        p: padded(&number(PRIME)),
    };
    let challenge = types::account::Password {
        has_recovery: false,
        has_secure_values: false,
        has_password: true,
        current_algo: Some(group.into()),
        srp_b: Some(public_key()),
        srp_id: Some(1),
        hint: Some("a cave".into()),
        email_unconfirmed_pattern: None,
        new_algo: enums::PasswordKdfAlgo::Unknown,
        new_secure_algo: enums::SecurePasswordKdfAlgo::Unknown,
        secure_random: Vec::new(),
        pending_reset_date: None,
        login_email_pattern: None,
    };
    challenge.into()
}

pub(crate) fn is_proof(proof: &types::InputCheckPasswordSrp) -> bool {
    let (p, b) = (number(PRIME), public_key());
    let u = BigUint::from_bytes_be(&hash(&[&proof.a, &b]));
    let base = BigUint::from_bytes_be(&proof.a) * number(VERIFIER).modpow(&u, &p);
    let shared = hash(&[&padded(&base.modpow(&SECRET.into(), &p))]);
    let [of_p, of_g] = [p, GENERATOR.into()].map(|it| hash(&[&padded(&it)]));
    let group: Vec<u8> = of_p.iter().zip(of_g).map(|(p, g)| p ^ g).collect();
    proof.m1 == hash(&[&group, &hash(&SALTS[..1]), &hash(&SALTS[1..]), &proof.a, &b, &shared])
}

fn public_key() -> Vec<u8> {
    let (p, g) = (number(PRIME), BigUint::from(GENERATOR));
    let k = BigUint::from_bytes_be(&hash(&[&padded(&p), &padded(&g)]));
    padded(&((k * number(VERIFIER) + g.modpow(&SECRET.into(), &p)) % p))
}

fn number(hex: &str) -> BigUint {
    BigUint::parse_bytes(hex.as_bytes(), 16).unwrap()
}

fn padded(number: &BigUint) -> Vec<u8> {
    let bytes = number.to_bytes_be();
    [vec![0; 256 - bytes.len()], bytes].concat()
}

fn hash(parts: &[&[u8]]) -> Vec<u8> {
    Sha256::digest(parts.concat()).to_vec()
}
