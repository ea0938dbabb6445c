//! Errors of D1's that leave no doubt: each is named where an operator looks, with what to do.

use crate::tests::sim::d1::HEAVY_STATEMENT;
use crate::tests::sim::script::Reaction;
use crate::tests::sim::site::Mode;
use crate::tests::sim::stage::{HOUR, MINUTE, play};

#[test]
fn a_used_up_quota_is_one_alert_though_d1_cannot_keep_it() {
    play(Mode::Pull, &[("ALERT_URL", "https://chat.example/")], async |stage| {
        stage.handler.always(Reaction::ok());
        stage.say("c").await;
        stage.expect_errors();
        stage.main.is_over_quota.set(true);
        stage.sleep(HOUR).await;
        assert_eq!(stage.api().get("/healthz").await.json["code"], "over_quota");
        assert_eq!(stage.logged_alerts.borrow().len(), 1);
        let posts = Vec::from_iter(stage.handler.calls().iter().map(|call| call.data.to_string()));
        assert!(posts.len() == 1 && posts[0].contains("wait until midnight UTC"), "{posts:?}");
    });
}

#[test]
fn a_statement_that_resets_d1_fails_its_attempt_and_its_alert_says_why() {
    play(Mode::Rust, &[("RETRY_DELAYS", "none")], async |stage| {
        stage.handler.always(Reaction::ok().with_statements(&[HEAVY_STATEMENT]));
        stage.say("c").await;
        stage.sleep(MINUTE).await;
        let turn = &stage.transcript("c").await[0];
        assert!(
            turn["status"] == "failed" && turn["lastError"].to_string().contains("CPU time limit")
        );
        assert!(stage.list("/v1/alerts").await[0]["text"].to_string().contains("too heavy"));
    });
}
