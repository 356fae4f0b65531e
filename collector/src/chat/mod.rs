//! Questions put to a model, through an agent's own program and its existing login.

#![allow(dead_code)]

pub mod backend;
pub mod claude;
pub mod keeper;
pub mod run;
