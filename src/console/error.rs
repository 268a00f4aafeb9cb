//! The error responses of the console's API.

use axum::http::StatusCode;

/// An HTTP status, and the message that the page shows to the user.
pub(super) type HttpError = (StatusCode, String);

pub(super) fn internal_error(cause: impl std::fmt::Display) -> HttpError {
    (StatusCode::INTERNAL_SERVER_ERROR, format!("{cause:#}"))
}

pub(super) fn not_found(what: &str) -> HttpError {
    (StatusCode::NOT_FOUND, format!("there is no such {what}"))
}
