//! Signing in to a server with OAuth, and keeping its token fresh through a run.

mod account;
mod callback;
mod login;
mod saved;
mod tokens;

pub use account::{Account, login_command};
pub use login::Login;
pub use tokens::Tokens;
