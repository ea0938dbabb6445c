//! Turns on a bad day, and turns that are ended on purpose.

mod answers;
mod asking_for_time;
mod busy_conversation;
mod cancel;
mod crashed_runner;
mod definite_errors;
mod dismissing;
mod in_process_outage;
mod modes;
mod outage;
mod overload;
mod parking;
mod quiet_outage;
mod rate;
mod replays;
mod reply;
mod restart;
mod sick_database;
mod splitting;
mod turn_ids;
