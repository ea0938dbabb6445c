//! A task list with inorder inside. Each task is a conversation: the routes append its events, and
//! the handler applies them to the `tasks` table, in order and exactly once.

mod event;
mod handler;
mod routes;

inorder::export!(handler = handler::Tasks, fetch = routes::fetch);
