//! End-to-end tests of the real binaries, each in a scratch home with an emptied environment.
//! The ignored ones need the agent CLIs, Python and private namespaces; `tests/run` provides them.

mod alerts;
mod api;
mod ask;
mod bad_input;
mod chat;
mod chat_refusals;
mod chat_trust;
mod cleanup;
mod cli;
mod collector;
mod faults;
mod fleet;
mod flow;
mod hooks;
mod hooks_install;
mod inbox;
mod jump;
mod kill;
mod machines;
mod mcp;
mod orphans;
mod otlp;
mod otlp_install;
mod overlaps;
mod privacy;
mod projects;
mod prompts;
mod real_agents;
mod real_prompts;
mod recordings;
mod service;
mod sessions;
mod support;
mod top;
mod usage;
