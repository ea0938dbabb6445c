//! A large erase clears its rows in steps. Nothing of it is readable meanwhile, and reading past it
//! costs nothing.

use super::{cost, ranges};
use crate::tests::sim::http::text;
use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, play};

#[test]
fn rows_that_an_erase_has_not_reached_are_hidden_and_not_read() {
    let settings = [("TURN_MAX_MESSAGES", "1"), ("SWEEP_INTERVAL", "1d")];
    let reads = ["messages", "messages?leaf=2", "leaves", "turns", "turns?order=newest", "fates"];
    let [few, many] = [40, 400].map(|count| {
        play(Binding, &settings, async |stage| {
            stage.say_in(&vec!["c"; count]).await;
            stage.sleep(MINUTE).await;
            let turn = stage.transcript("c").await.remove(0);
            let first_step = "UPDATE inorder_conversations SET erased_through = head_seq";
            stage.main.database.connection.execute(first_step, []).unwrap();

            for read in &reads[..5] {
                assert!(stage.list(&format!("/v1/conversations/c/{read}")).await.is_empty());
            }
            assert_eq!(
                stage.api().get(&format!("/v1/turns/{}", text(&turn["id"]))).await.status,
                404
            );

            let next = stage.say("c").await;
            stage.sleep(MINUTE).await;
            assert_eq!(ranges(&stage.transcript("c").await), [(next, next)]);
            let fates = stage.list("/v1/conversations/c/fates").await;
            assert_eq!(ranges(&fates), [(1, next - 1), (next, next)]);
            assert_eq!([&fates[0]["fate"], &fates[1]["fate"]], ["erased", "applied"]);

            let mut total = 0;
            for read in reads {
                total += cost(stage, &format!("/v1/conversations/c/{read}")).await;
            }
            total
        })
    });
    assert!(many <= few * 3 / 2, "{few} steps, and then {many}");
}
