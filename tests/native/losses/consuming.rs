//! What the consumer makes of a queue batch, and what it tells the dispatcher.

use serde_json::{Value, json};

use super::{Offer, Verdict, column, stray};
use crate::consumer::retry_delay;
use crate::model::{Time, documents};
use crate::tests::sim::http::text;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{SECOND, numbered, play};

#[test]
fn the_news_names_the_streams_and_the_oldest_message_that_is_known_of() {
    play(Binding, &[("INORDER_STREAMS", r#"{"a": {}, "b": {}}"#)], async |stage| {
        let sent = |content: Value, at| Offer {
            sent_at: Some(Time(at)),
            ..stage.offer(content.to_string())
        };
        let offers = [sent(numbered("a:1", 1), 30), sent(json!({ "$inorder": {} }), 20)];
        let news = stage.hand_over("inorder", &offers, Some(Time(25))).await;
        assert_eq!(Vec::from_iter(news.streams), ["a"]);
        assert_eq!((news.oldest_queued, news.put_off_until), (Some(Time(20)), None));
        assert_eq!(
            stage.hand_over("inorder", &offers, Some(Time(5))).await.oldest_queued,
            Some(Time(5))
        );
    });
}

#[test]
fn the_news_says_when_the_last_message_that_was_put_off_comes_again() {
    play(Binding, &[], async |stage| {
        stage.set_database_down(true);
        let offers = [1, 40, 2]
            .map(|attempts| Offer { attempts, ..stage.offer(numbered("c", 1).to_string()) });
        let news = stage.hand_over("inorder", &offers, None).await;
        assert_eq!(offers[1].verdict.get(), Some(Verdict::PutOff(retry_delay(40))));
        assert_eq!(news.put_off_until, Some(Time(stage.now()) + retry_delay(40)));
        assert!(news.streams.contains("default") && !news.is_full);
    });
}

#[test]
fn a_full_database_is_reported_and_rejects_nothing() {
    play(Binding, &[], async |stage| {
        stage.fill_database();
        let offers = [stage.offer(numbered("c", 1).to_string())];
        assert!(stage.hand_over("inorder", &offers, None).await.is_full);
        assert!(matches!(offers[0].verdict.get(), Some(Verdict::PutOff(_))));
    });
}

#[test]
fn of_json_lines_only_the_bad_line_is_rejected_and_an_erase_reaches_it() {
    let cut_off = br#"{"conversationId": "b", "seq": 1, "body": "secret"#.as_slice();
    let not_utf8 = b"{\"conversationId\": \"b\", \"seq\": 1, \"body\": \"\xe9\"}".as_slice();
    for (bad, place) in [(cut_off, 0), (cut_off, 1), (cut_off, 2), (not_utf8, 1)] {
        play(Binding, &[], async |stage| {
            let mut lines = [1, 2].map(|seq| numbered("a", seq).to_string().into_bytes()).to_vec();
            lines.insert(place, bad.into());
            stage.take_offers("inorder", &[stage.offer(lines.join(&b"\r\n"[..]))]).await;
            assert_eq!(stage.delivered("a"), [1, 2]);
            assert_eq!(column(&stage.rejects().await, "conversationId"), ["b"]);
            stage.api().delete("/v1/conversations/b").await.ok();
            assert_eq!(stage.rows_in("rejects"), 0);
        });
    }
}

#[test]
fn a_broken_document_of_several_lines_is_one_reject() {
    play(Binding, &[], async |stage| {
        let inner = numbered("inner", 1);
        let broken =
            [format!("[\n{inner}\n,oops"), format!("{{\"body\":\n{inner}\n"), "a\nb".into()];
        stage.take("inorder", &broken).await;
        assert_eq!(column(&stage.rejects().await, "payload"), broken);
        assert_eq!(stage.rows_in("messages"), 0);
    });
}

#[test]
fn text_is_read_by_its_byte_order_mark() {
    let marked = "\u{feff}\"né 🙂\"";
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for bytes in [marked.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(documents::decode(&bytes).unwrap(), "\"né 🙂\"");
    }
    for (bytes, cause) in [
        (&b"\xef\xbb\xbfab\xff"[..], "not UTF-8 at byte 5"),
        (b"\xff\xfea", "broken UTF-16"),
        (b"\xff\xfe\x00\xd8", "broken UTF-16"),
        (b"{\0}\0", "without a byte-order mark"),
        (b"\x1f\x8b\x08\0", "gzipped"),
    ] {
        assert!(documents::decode(bytes).unwrap_err().detail.contains(cause), "{cause}");
    }
}

#[test]
fn a_payload_too_long_for_a_row_is_cut() {
    play(Binding, &[], async |stage| {
        let huge = json!({ "body": "é\"".repeat(750_000), "conversationId": "c", "seq": 2 });
        stage.take("inorder", [huge, numbered("c", 1)]).await;
        assert_eq!(stage.delivered("c"), [1]);
        let [reject] = &stage.rejects().await[..] else { panic!() };
        assert_eq!([&reject["code"], &reject["conversationId"]], ["too_large", "c"]);
        assert!((199_000..=200_000).contains(&text(&reject["payload"]).len()));
        assert!(text(&reject["message"]).contains("Only the first"));
    });
}

#[test]
fn one_message_of_many_bad_values_is_a_few_rejects_that_keep_them_all() {
    play(Binding, &[], async |stage| {
        let mut values = vec![json!(1); 4_000];
        values.extend([numbered("c", 1), stray("c", 2)]);
        stage.take("inorder", [json!(values), json!(vec![1; 60_000])]).await;
        assert_eq!(stage.delivered("c"), [1]);
        let rejects = stage.rejects().await;
        assert_eq!(rejects.len(), 10 + 3);
        assert_eq!(rejects[10]["conversationId"], "c");
        assert_eq!(rejects[11]["payload"], json!(vec![1; 3_990]));
    });
}

#[test]
fn a_malformed_straggler_for_an_erased_seq_keeps_no_text() {
    play(Binding, &[], async |stage| {
        stage.arrive("c", &[1, 2]).await;
        stage.api().delete("/v1/conversations/c").await.ok();
        let named = json!({ "conversationId": "c", "seq": 1, "secret": 1 }).to_string();
        let cut_off = r#"{"conversationId": "c", "seq": 2, "body": "secret"#.into();
        stage.take("inorder", [named, cut_off]).await;
        assert_eq!(stage.tables_holding("secret"), [""; 0]);
        stage.take("inorder", [stray("c", 3)]).await;
        assert_eq!(stage.tables_holding("secret"), ["inorder_rejects"]);
    });
}

#[test]
fn a_message_that_sql_refuses_is_a_reject_and_its_batch_goes_on() {
    play(Binding, &[], async |stage| {
        stage.arrive("bad", &[1]).await;
        stage.sleep(SECOND).await;
        stage.expect_errors();
        stage.main.database.refuse("bad");
        let mut envelopes: Vec<_> = (1..=99).map(|seq| numbered("good", seq)).collect();
        envelopes.insert(37, numbered("bad", 2));
        stage.take("inorder", envelopes).await;
        assert_eq!(stage.delivered("good"), Vec::from_iter(1..=99));
        assert_eq!(column(&stage.rejects().await, "code"), ["statement_failed"]);

        stage.main.database.stop_refusing();
        assert_eq!(stage.post("/v1/rejects/retry", json!({})).await["count"], 1);
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("bad"), [1, 2]);
    });
}

#[test]
fn a_batch_that_sql_refuses_throughout_is_kept_within_one_invocation() {
    play(Binding, &[], async |stage| {
        stage.arrive("bad", &[1]).await;
        stage.sleep(SECOND).await;
        stage.expect_errors();
        stage.main.database.refuse("bad");
        stage
            .take("inorder", [Value::from_iter((2..=1_001).map(|seq| numbered("bad", seq)))])
            .await;
        assert_eq!(stage.rows_in("rejects"), 1_000);
    });
}

#[test]
fn a_message_that_cannot_even_be_rejected_is_handed_back_alone() {
    play(Binding, &[], async |stage| {
        stage.expect_errors();
        stage.sql(
            "CREATE TEMP TRIGGER no_rejects BEFORE INSERT ON inorder_rejects
             BEGIN SELECT raise(ABORT, 'refused on purpose'); END",
        );
        let offers = [numbered("c", 1), stray("x", 1), numbered("c", 2)]
            .map(|it| stage.offer(it.to_string()));
        assert!(stage.hand_over("inorder", &offers, None).await.put_off_until.is_some());
        let is_acked = offers.map(|offer| offer.verdict.get() == Some(Verdict::Acked));
        assert_eq!(is_acked, [true, false, true]);
    });
}

#[test]
fn a_full_batch_of_large_messages_is_stored_a_few_at_a_time() {
    play(Binding, &[], async |stage| {
        let body = "x".repeat(119_000);
        let large = |seq| {
            stage.offer(json!({ "conversationId": "c", "seq": seq, "body": body }).to_string())
        };
        let offers: Vec<_> = (1..=100).map(large).collect();
        let largest = stage.largest_write(stage.hand_over("inorder", &offers, None)).await;
        assert_eq!(stage.rows_in("messages"), 100);
        // Five messages, and their conversation.
        assert!(largest <= 11, "{largest}");
    });
}
