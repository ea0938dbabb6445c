//! What a release has stored opens whole in this version. Each release that adds a migration adds a
//! folder here, with `INORDER_WRITE_FIXTURE=<version> cargo test write_fixture -- --ignored`.

mod writer;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::sim::database::Database;
use super::sim::http::{list, text};
use super::sim::script::{Reaction, seqs};
use super::sim::shop::APPLIES;
use super::sim::site::{Config, Mode};
use super::sim::stage::numbered;
use super::sim::world::Sim;

const SETTINGS: &[(&str, &str)] = &[
    ("ON_GAP", "skip"),
    ("GAP_TIMEOUT", "1s"),
    ("GAP_SKIP_MAX", "1"),
    ("HISTORY_TURNS", "1"),
    ("RETRY_DELAYS", "1h"),
];

/// What the release said of the database that lies beside this.
#[derive(Clone, Serialize, Deserialize)]
struct Release {
    /// The SHA-256 of each migration that it had.
    migrations: Vec<String>,
    /// Its `INORDER_STREAMS`.
    #[serde(default)]
    streams: String,
    /// A turn that was handed out and has not ended.
    running: Value,
    answers: BTreeMap<String, Value>,
}

#[test]
fn no_released_migration_has_changed() {
    let releases: Vec<_> = folders().map(|folder| read(&folder).0.migrations).collect();
    assert!(releases.iter().all(|released| checksums().starts_with(released)));
    assert!(releases.contains(&checksums()), "the latest migration has no fixture");
}

#[test]
fn every_answer_is_still_given() {
    for (release, world) in opened() {
        for (target, then) in &release.answers {
            let mut now = world.executor.block_on(world.api().get(target)).ok();
            // The event that waits for a setting, and its alert, came after the answers were taken.
            if ["/v1/rejects", "/v1/alerts"].contains(&&**target) {
                let ids: Vec<_> = list(&then["items"]).iter().map(|it| &it["id"]).collect();
                now["items"].as_array_mut().unwrap().retain(|it| ids.contains(&&it["id"]));
            }
            assert!(contains(&now, then), "{target} was {then:#}, and is {now:#}");
        }
    }
}

#[test]
fn the_work_goes_on() {
    for (Release { running, .. }, world) in opened() {
        let api = world.api();
        world.executor.block_on(async {
            let complete = format!("/v1/turns/{}/complete", text(&running["id"]));
            api.post(&complete, json!({ "token": running["token"], "reply": "two" })).await.ok();
            let again = json!({ "conversationId": "chat", "idempotencyKey": "k1", "body": "one?" });
            let arrivals = json!([
                again,
                { "conversationId": "chat", "body": "three?" },
                { "conversationId": "blocked", "seq": 1 },
                { "conversationId": "blocked", "seq": 2 },
            ]);
            let appended = api.append_all(arrivals).await;
            let receipts = json!([{ "seq": 1, "status": "duplicate" }, { "seq": 3 }, {}, {}]);
            assert!(contains(&appended, &receipts), "{appended:#}");

            let claimed = api.post("/v1/turns/claim", json!({ "max": 9 })).await.ok();
            let turns = json!([
                { "conversationId": "blocked", "messages": [{ "seq": 1 }, { "seq": 2 }, { "seq": 3 }] },
                { "messages": [{ "body": "three?" }], "history": [{ "reply": "two" }] },
            ]);
            assert!(contains(&claimed["turns"], &turns), "{claimed:#}");
        });
    }
}

#[test]
fn what_was_stuck_under_the_second_release_is_still_stuck_and_can_be_mended() {
    let (release, dump) = read(&root().join("0.2.0"));
    let mut streams: Value = serde_json::from_str(&release.streams).unwrap();
    streams["events"] = json!({ "queue": "inorder", "keyPath": "/order" });
    let mut config = config(&streams.to_string());
    config.hears_alerts = true;
    let world = Sim::new(0, &config, Database::restore(&dump, release.migrations.len()));
    world.on_alert.always(Reaction::ok());
    let api = world.api();
    world.executor.block_on(async {
        world.sleep(writer::DURATION).await;
        let stats = api.get("/v1/stats").await.ok();
        let stuck =
            json!({ "openGaps": 1, "failedTurns": 1, "rejects": 2, "undeliveredMessages": 1 });
        assert!(contains(&stats, &stuck), "{stats:#}");

        let failed = api.get("/v1/turns?status=failed&conversationId=failed").await.ok();
        api.post(&format!("/v1/turns/{}/retry", text(&failed["items"][0]["id"])), json!({}))
            .await
            .ok();
        api.append_all(json!([1, 2].map(|seq| numbered("blocked", seq)))).await;
        api.post("/v1/conversations/paused/resume", json!({})).await.ok();
        world.sleep(1_000).await;

        let claimed = api.post("/v1/turns/claim", json!({ "max": 9 })).await.ok();
        let turns = list(&claimed["turns"]).iter();
        let turns = BTreeMap::from_iter(turns.map(|it| (text(&it["conversationId"]), seqs(it))));
        let expected = [
            ("blocked", vec![1, 2, 3]),
            ("events:1", vec![1]),
            ("failed", vec![1]),
            ("paused", vec![1]),
        ];
        assert_eq!(turns, expected.into());
        assert_eq!(api.get("/v1/stats").await.ok()["rejects"], 1);
    });

    // Its nine alerts are told to nobody again.
    let is_new = |alert: &Value| text(&alert["id"]).parse::<i64>().unwrap() > 9;
    assert!(world.logged_alerts.borrow().iter().all(is_new));
    assert!(world.on_alert.calls().iter().all(|call| is_new(&call.data)));
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/native/stored_formats")
}

fn folders() -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(root()).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    folders.into_iter()
}

fn read(folder: &Path) -> (Release, String) {
    let read = |name| fs::read_to_string(folder.join(name)).unwrap();
    (serde_json::from_str(&read("release.json")).unwrap(), read("database.sql"))
}

/// Each release's fixture, and the one that this version would leave: alone, and with three more
/// databases after it.
fn opened() -> impl Iterator<Item = (Release, Sim)> {
    let released = folders().map(|folder| read(&folder));
    released.chain(std::iter::once_with(writer::fixture)).flat_map(|(release, dump)| {
        ["DB", "DB,DB_1,DB_2,DB_3"].map(|databases| {
            let mut config = config(&release.streams);
            config.variables.insert("INORDER_DATABASES", databases.into());
            let world = Sim::new(0, &config, Database::restore(&dump, release.migrations.len()));
            world.executor.block_on(world.sleep(writer::DURATION));
            (release.clone(), world)
        })
    })
}

fn config(streams: &str) -> Config {
    let config = Config::new(Mode::Pull, &[SETTINGS, &[("INORDER_STREAMS", streams)]].concat());
    Config { code: [("shop", APPLIES)].into(), ..config }
}

fn checksums() -> Vec<String> {
    let checksum = |(_, sql): &(_, &str)| format!("{:x}", Sha256::digest(sql.replace('\r', "")));
    crate::MIGRATIONS.iter().map(checksum).collect()
}

/// A later version may add fields, and word a `reason` in another way.
fn contains(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => {
            fields.iter().all(|(name, it)| name == "reason" || contains(&whole[name], it))
        }
        Value::Array(items) => {
            let pairs = || list(whole).iter().zip(items);
            list(whole).len() == items.len() && pairs().all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}
