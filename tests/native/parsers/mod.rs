//! Feeds the parsers mutations of sound input. `INORDER_FUZZ_SECONDS=600` goes on for that long,
//! from a new seed.

mod mutate;
mod properties;

use std::panic;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::mutate::mutate;
use crate::model::{ConversationId, TurnId};

const QUICK_CASES: usize = 10_000;
const CORPUS_SIZE: usize = 500;

#[test]
fn envelopes() {
    let samples = [
        r#"{"conversationId":"c","body":{"text":"hi \ud83d","n":[1.0,-2e3,null,true]}}"#,
        r#"{"conversation_id":7,"SEQ":"12","startSeq":0,"body":"é"}"#,
        r#"{"conversationId":"c","headSeq":9007199254740991}"#,
        r#"{"conversationId":"c","seq":3,"$inorder":{"parentSeq":1}}"#,
        r#"{"messages":[{"conversationId":"c","idempotencyKey":"k","expectedSeq":0}]}"#,
        r#"[{"conversationId":"c","lockToken":"t","parentSeq":0,"deliver":false}]"#,
        "{\"conversationId\":\"a\"}\r\n\r\n{\"conversationId\":\"b\",\"body\":[[{}]]}\n",
    ];
    let utf16 = ['\u{feff}'.to_string(), samples[1].into()].concat();
    let utf16 = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fuzz(properties::envelope, samples.map(Vec::from).into_iter().chain([utf16]).collect());
}

#[test]
fn settings() {
    let samples = [
        "ROLE=producer\nAPI_TOKEN=a, b\nCONCURRENCY=32\nSTORAGE_LIMIT=1.5GB",
        "HANDLER_URL=https://h.example/\nSIGNING_SECRET=whsec_YWJj\nALERT_URL=http://[::1]/",
        "GAP_TIMEOUT=250ms\nON_GAP=block\nGAP_SKIP_MAX=100\nON_FAILURE=skip",
        "TURN_MAX_MESSAGES=1\nTURN_WINDOW=30s\nTURN_QUIET=0\nHISTORY_TURNS=5",
        "RETRY_DELAYS=30s,2m,1.5h\nLEASE=2s\nTURN_TIMEOUT=10m\nSWEEP_INTERVAL=1ms",
        "RETRY_DELAYS=none\nBACKLOG_ALERT=7m\nCANARY_INTERVAL=0\nRETENTION=7d",
    ];
    fuzz(properties::settings, samples.map(Vec::from).into());
}

#[test]
fn cursors_and_turn_ids() {
    let conversation: ConversationId = serde_json::from_str(r#""会話/1""#).unwrap();
    let samples = [
        r#"["list",12]"#.into(),
        r#"["list","c"]"#.into(),
        r#"["list",[1798761600000,"会話"]]"#.into(),
        r#"["list",["c",4,2]]"#.into(),
        crate::store::page::cursor("list", &7),
        TurnId::of(&conversation, 3, &TurnId::salt("0123456789abcdef")).to_string(),
    ];
    fuzz(properties::cursor, samples.map(Vec::from).into());
}

/// `property` panics where it is broken, and says whether the input was accepted. Accepted input
/// joins the corpus, so that mutations pile up without leaving the grammar at once.
fn fuzz(property: fn(&[u8]) -> bool, mut corpus: Vec<Vec<u8>>) {
    assert!(corpus.iter().all(|sample| property(sample)), "a sample is refused");
    let seconds = std::env::var("INORDER_FUZZ_SECONDS").ok().map(|it| it.parse().unwrap());
    let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let seed = end.map_or(0, |_| fastrand::u64(..));
    let (mut rng, samples) = (Rng::with_seed(seed), corpus.len());

    let (mut cases, mut accepted) = (0, 0);
    while end.map_or(cases < QUICK_CASES, |end| Instant::now() < end) {
        let known = if rng.bool() { &corpus[..samples] } else { &corpus };
        let input = mutate(&mut rng, known);
        let is_accepted = panic::catch_unwind(|| property(&input))
            .unwrap_or_else(|_| panic!("seed {seed}, input b\"{}\"", input.escape_ascii()));
        cases += 1;
        if is_accepted {
            accepted += 1;
            corpus.push(input);
        }
        if corpus.len() > CORPUS_SIZE {
            corpus.swap_remove(rng.usize(samples..CORPUS_SIZE));
        }
    }
    println!("seed {seed}: {cases} inputs, {accepted} accepted");
    assert!((cases / 50..cases * 49 / 50).contains(&accepted), "the inputs are too much alike");
}
