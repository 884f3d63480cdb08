//! Read-only analyses that several passes share.
