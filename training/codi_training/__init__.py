"""Trains codi-small, and is the implementation that the Rust library is checked against."""
