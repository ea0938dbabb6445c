-- Tells the checker what each transaction wrote, as the `Write`s of history.rs. The journal is
-- part of the transaction, so a batch that aborts leaves nothing in it.
CREATE TEMP TABLE journal (conversation TEXT NOT NULL, write TEXT NOT NULL);

-- The simulated Rust handler's own table. It has no key, so a repeated write would show.
CREATE TABLE effects (conversation TEXT NOT NULL, turn INTEGER NOT NULL, lease INTEGER NOT NULL);

CREATE TEMP TRIGGER effect AFTER INSERT ON effects BEGIN
  INSERT INTO journal VALUES (new.conversation, json_object('Effect', json_array(new.turn, new.lease)));
END;

CREATE TEMP TRIGGER stored AFTER INSERT ON inorder_messages BEGIN
  INSERT INTO journal VALUES (new.conversation, json_object(
    iif(new.unapplied = 'late', 'Late', 'Stored'), json_array(
      new.seq, coalesce((SELECT text FROM inorder_texts WHERE id = new.text_id), new.body) ->> 'n'
    )
  ));
END;

CREATE TEMP TRIGGER rewritten AFTER UPDATE OF body ON inorder_messages BEGIN
  INSERT INTO journal VALUES (new.conversation, iif(
    new.body IS NULL,
    json_object('Cleared', new.seq),
    json_object('Stored', json_array(
      new.seq, coalesce((SELECT text FROM inorder_texts WHERE id = new.text_id), new.body) ->> 'n'
    ))
  ));
END;

CREATE TEMP TRIGGER deleted AFTER DELETE ON inorder_messages BEGIN
  INSERT INTO journal VALUES (old.conversation, json_object('Deleted', old.seq));
END;

CREATE TEMP TRIGGER rejected AFTER INSERT ON inorder_rejects WHEN new.conversation NOT NULL BEGIN
  INSERT INTO journal VALUES (new.conversation, json_object(
    'Rejected', iif(json_valid(new.payload), new.payload ->> '$.body.n', NULL)
  ));
END;

CREATE TEMP TRIGGER alerted AFTER INSERT ON inorder_alerts WHEN new.conversation NOT NULL BEGIN
  INSERT INTO journal VALUES (new.conversation, json_object('Alert', new.kind));
END;

CREATE TEMP TRIGGER flagged AFTER INSERT ON inorder_gaps BEGIN
  INSERT INTO journal VALUES (new.conversation, json_object('Gap', json_array(new.from_seq, new.to_seq)));
END;

CREATE TEMP TRIGGER recorded AFTER INSERT ON inorder_turns BEGIN
  INSERT INTO journal VALUES (new.conversation, json_object('Turn', json_object(
    'number', new.number, 'status', new.status, 'from', new.from_seq, 'to', new.to_seq,
    'is_replay', json(iif(new.replay, 'true', 'false')), 'lease', new.holder,
    'reply', json(coalesce((SELECT text FROM inorder_texts WHERE id = new.text_id), new.reply))
  )));
END;

CREATE TEMP TRIGGER recorded_again AFTER UPDATE ON inorder_turns BEGIN
  INSERT INTO journal VALUES (new.conversation, json_object('Turn', json_object(
    'number', new.number, 'status', new.status, 'from', new.from_seq, 'to', new.to_seq,
    'is_replay', json(iif(new.replay, 'true', 'false')), 'lease', new.holder,
    'reply', json(coalesce((SELECT text FROM inorder_texts WHERE id = new.text_id), new.reply))
  )));
END;

CREATE TEMP TRIGGER erased AFTER UPDATE OF erased_through ON inorder_conversations BEGIN
  INSERT INTO journal VALUES (new.id, json_object('Erased', new.erased_through));
END;

CREATE TEMP TRIGGER moved AFTER UPDATE OF applied_seq ON inorder_conversations
WHEN new.applied_seq <> old.applied_seq BEGIN
  INSERT INTO journal VALUES (new.id, json_object('Cursor', new.applied_seq));
END;

CREATE TEMP TRIGGER held AFTER UPDATE OF turn_status, paused ON inorder_conversations BEGIN
  INSERT INTO journal SELECT new.id, json_object('Paused', json(iif(new.paused, 'true', 'false')))
  WHERE new.paused <> old.paused;
  INSERT INTO journal VALUES (new.id, CASE
    WHEN new.turn_status = 'running' THEN json_object('Leased', json_array(
      json_array(new.turn_number, new.turn_holder), new.turn_due_at
    ))
    WHEN new.turn_status NOT NULL THEN '"Stalled"'
    ELSE '"Free"'
  END);
END;

CREATE TEMP TRIGGER truncated AFTER UPDATE OF head_seq ON inorder_conversations
WHEN new.head_seq < old.head_seq BEGIN
  INSERT INTO journal VALUES (new.id, json_object('HeadLowered', new.head_seq));
END;

CREATE TEMP TRIGGER begun AFTER INSERT ON inorder_conversations BEGIN
  INSERT INTO journal VALUES (new.id, '"Begun"');
  INSERT INTO journal SELECT new.id, json_object('Leased', json_array(
    json_array(new.turn_number, new.turn_holder), new.turn_due_at
  ))
  WHERE new.turn_status = 'running';
END;

CREATE TEMP TRIGGER forgotten AFTER DELETE ON inorder_conversations BEGIN
  INSERT INTO journal VALUES (old.id, '"Forgotten"');
END;

CREATE TEMP TRIGGER ended AFTER INSERT ON inorder_turn_endings BEGIN
  INSERT INTO journal VALUES (new.conversation, json_object('EndedOnPurpose', json_array(new.number, new.ending)));
END;

CREATE TEMP TRIGGER parked AFTER INSERT ON inorder_parked BEGIN
  INSERT INTO journal VALUES (new.conversation, json_object('Parked', new.until));
END;

CREATE TEMP TRIGGER parked_again AFTER UPDATE ON inorder_parked BEGIN
  INSERT INTO journal VALUES (new.conversation, json_object('Parked', new.until));
END;

-- These go under the stream's name.
CREATE TEMP TRIGGER stream_noted AFTER INSERT ON inorder_streams BEGIN
  INSERT INTO journal VALUES (new.name, json_object('Stream', json_object(
    'is_held', json(iif(new.held_since NOT NULL, 'true', 'false')),
    'is_paused', json(iif(new.paused, 'true', 'false'))
  )));
END;

CREATE TEMP TRIGGER stream_changed AFTER UPDATE ON inorder_streams
WHEN new.paused <> old.paused OR new.held_since IS NOT old.held_since BEGIN
  INSERT INTO journal VALUES (new.name, json_object('Stream', json_object(
    'is_held', json(iif(new.held_since NOT NULL, 'true', 'false')),
    'is_paused', json(iif(new.paused, 'true', 'false'))
  )));
END;

CREATE TEMP TRIGGER stream_dropped AFTER DELETE ON inorder_streams BEGIN
  INSERT INTO journal VALUES (old.name, '{"Stream": {"is_held": false, "is_paused": false}}');
END;
