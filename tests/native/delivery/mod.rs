//! Turns on a bad day, and turns that are ended on purpose.

mod answers;
mod asking_for_time;
mod busy_conversation;
mod cancel;
mod dismissing;
mod outage;
mod overload;
mod parking;
mod quiet_outage;
mod rate;
mod reply;
mod restart;
mod sick_database;
mod splitting;
mod turn_ids;
