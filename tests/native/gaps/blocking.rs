//! What a lost message does at default settings.

use crate::tests::sim::site::Mode::Binding;
use crate::tests::sim::stage::{MINUTE, SECOND, play};

#[test]
fn a_lost_message_holds_up_its_own_conversation_until_it_comes() {
    play(Binding, &[], async |stage| {
        stage.arrive("lossy", &[1, 3]).await;
        stage.sleep(MINUTE).await;
        stage.arrive("other", &[1]).await;
        stage.sleep(SECOND).await;
        assert_eq!([stage.delivered("lossy"), stage.delivered("other")], [[1], [1]]);
        assert_eq!(stage.conversation("lossy").await["state"], "gap");
        assert_eq!(stage.alert_kinds().await, ["gap"]);

        stage.arrive("lossy", &[2]).await;
        stage.sleep(SECOND).await;
        assert_eq!(stage.delivered("lossy"), [1, 2, 3]);
    });
}
